from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input"])
def silu(input: Tensor, *, out: Output) -> None:
    """Computes `input * sigmoid(input)`, as `torch.nn.functional.silu` does."""
    out.shape = input.shape
