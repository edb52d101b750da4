from tools.generator.schema import FLOATS, DType, Named, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["bias"])
def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    out: Output,
    out_dtype: Named[DType | None] = None,
    activation: Named[str | None] = None,
) -> None:
    """Computes `input @ weight.T + bias`, as `torch.nn.functional.linear` does.

    `input` is `[..., in]`, and `weight` is `[out, in]` or `[in]`. `bias` broadcasts to
    the result. All have one dtype. A `MatmulConfig` can allow TF32.

    For inputs of a half type, `out_dtype` may be float32, as for a router or logits. The
    float32 sums are then never rounded to the half type, and `bias` may have either dtype.

    With an `activation` of "silu", "gelu" or "gelu_tanh", the first half of the results
    are gates, as in `silu_and_mul`, and `out` has half as many columns. Only that is
    rounded. float64 is refused.
    """
    rows = weight.shape[:-1] if activation is None else (weight.shape[0] // 2,)
    out.shape = (*input.shape[:-1], *rows)
