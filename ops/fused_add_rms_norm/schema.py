from tools.generator.schema import FLOATS, Mutable, Named, Tensor, operator


@operator(dtypes=FLOATS)
def fused_add_rms_norm(
    input: Mutable,
    residual: Mutable,
    weight: Tensor | None = None,
    epsilon: float = 1e-6,
    *,
    zero_centered_weight: Named[bool] = False,
) -> None:
    """Adds `input` to `residual`, and puts the RMS norm of the sum in `input`.

    Both are `[..., d]`. `residual` has the dtype of `input`, or float32 beside a half
    type, and the sum is rounded to it before the norm. `weight` is `[d]`, of any float
    dtype. With `zero_centered_weight` the norm multiplies by `1 + weight`, as Gemma's
    does. A row gets the same bits in any batch and any layout.
    """
