from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["bias"])
def linear(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Output
) -> None:
    """Computes `input @ weight.T + bias`, as `torch.nn.functional.linear` does.

    `input` is `[..., in]`, and `weight` is `[out, in]` or `[in]`. `bias` broadcasts to
    the result. All have one dtype. A `MatmulConfig` can allow TF32.
    """
    out.shape = (*input.shape[:-1], *weight.shape[:-1])
