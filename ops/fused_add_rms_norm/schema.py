from tools.generator.schema import FLOATS, Mutable, Tensor, operator


@operator(dtypes=FLOATS)
def fused_add_rms_norm(
    input: Mutable,
    residual: Mutable,
    weight: Tensor | None = None,
    epsilon: float = 1e-6,
) -> None:
    """Adds `input` to `residual`, and puts the RMS norm of the sum in `input`.

    Both are `[..., d]` of one dtype, and the sum is rounded to it before the norm.
    `weight` is `[d]`, of any float dtype. A row gets the same bits in any batch and
    any layout.
    """
