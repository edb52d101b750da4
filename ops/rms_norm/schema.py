from tools.generator.schema import FLOATS, Named, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input"], short_forms=["input, weight, out"])
def rms_norm(
    input: Tensor,
    weight: Tensor | None = None,
    eps: float | None = 1e-6,
    *,
    out: Output,
    zero_centered_weight: Named[bool] = False,
) -> None:
    """Computes `input / sqrt(mean(input**2) + eps) * weight` over the last dimension.

    `input` is `[..., d]`, and `out` has its shape and dtype. `weight` is `[d]`, of
    any float dtype. As in PyTorch, an `eps` of None is the epsilon of the dtype that
    the norm is computed in. With `zero_centered_weight` the norm multiplies by
    `1 + weight`, as Gemma's does. A row gets the same bits in any batch and any layout.
    """
    out.shape = input.shape
