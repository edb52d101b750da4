from tools.generator.schema import FLOATS, DType, Named, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["bias"])
def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    out: Output,
    out_dtype: Named[DType | None] = None,
) -> None:
    """Computes `input @ weight.T + bias`, as `torch.nn.functional.linear` does.

    `input` is `[..., in]`, and `weight` is `[out, in]` or `[in]`. `bias` broadcasts to
    the result. All have one dtype. A `MatmulConfig` can allow TF32.

    For inputs of a half type, `out_dtype` may be float32, as for a router or logits. The
    float32 sums are then never rounded to the half type, and `bias` may have either dtype.
    """
    out.shape = (*input.shape[:-1], *weight.shape[:-1])
