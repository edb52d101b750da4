from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input"], short_forms=["input, weight, bias, out"])
def layer_norm(
    input: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    out: Output,
) -> None:
    """Computes `(input - mean) / sqrt(variance + eps) * weight + bias` over the last dimension.

    `input` is `[..., d]`, and `out` has its shape and dtype. `weight` and `bias` are
    `[d]`, of any float dtypes. A row gets the same bits in any batch and any layout.
    """
    out.shape = input.shape
