from tools.generator.schema import FLOATS, SIGNED, Output, Tensor, operator


@operator(dtypes=[*FLOATS, *SIGNED, "uint8"], in_place=["input"])
def relu(input: Tensor, *, out: Output) -> None:
    """Computes `max(input, 0)`, as `torch.relu` does. NaN stays NaN."""
    out.shape = input.shape
