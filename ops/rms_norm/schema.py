from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input"], short_forms=["input, weight, out"])
def rms_norm(
    input: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, out: Output
) -> None:
    """Computes `input / sqrt(mean(input**2) + eps) * weight` over the last dimension.

    `input` is `[..., d]`, and `out` has its shape and dtype. `weight` is `[d]`, of
    any float dtype. A row gets the same bits in any batch and any layout.
    """
