from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS)
def silu_and_mul(input: Tensor, *, out: Output) -> None:
    """Computes `silu(input[..., :d]) * input[..., d:]`, the activation of SwiGLU.

    `input` is `[..., 2 * d]`, and `out` is `[..., d]` of the same dtype.
    """
    out.shape = (*input.shape[:-1], input.shape[-1] // 2)
