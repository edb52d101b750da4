from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, short_forms=["input, out"])
def gelu_and_mul(input: Tensor, approximate: str = "none", *, out: Output) -> None:
    """Computes `gelu(input[..., :d]) * input[..., d:]`, the activation of GeGLU.

    `input` is `[..., 2 * d]`, and `out` is `[..., d]` of the same dtype.
    `approximate` is "none" or "tanh".
    """
    out.shape = (*input.shape[:-1], input.shape[-1] // 2)
