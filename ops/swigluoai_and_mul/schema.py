from tools.generator.schema import HALF_AND_SINGLE, Output, Tensor, operator


@operator(dtypes=HALF_AND_SINGLE, short_forms=["input, out"])
def swigluoai_and_mul(
    input: Tensor, alpha: float = 1.702, limit: float = 7.0, *, out: Output
) -> None:
    """Computes `gate * sigmoid(alpha * gate) * (up + 1)`, the activation of gpt-oss.

    `input` is `[..., 2 * d]`, and `out` is `[..., d]` of the same dtype. `gate` is the
    even columns, at most `limit`. `up` is the odd ones, clamped to `limit` both ways.
    """
    out.shape = (*input.shape[:-1], input.shape[-1] // 2)
