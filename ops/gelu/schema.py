from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input"], short_forms=["input, out"])
def gelu(input: Tensor, approximate: str = "none", *, out: Output) -> None:
    """Computes `input * Phi(input)`, as `torch.nn.functional.gelu` does.

    `Phi` is the normal distribution function. `approximate` is "none" or "tanh".
    """
    out.shape = input.shape
