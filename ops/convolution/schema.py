from tools.generator.schema import FLOATS, Output, Sizes, Tensor, convolved, operator


@operator(dtypes=FLOATS)
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    transposed: bool = False,
    output_padding: Sizes = 0,
    groups: int = 1,
    *,
    out: Output,
) -> None:
    """Convolves in one to three dimensions, as `torch.convolution` does.

    `input` is `[batch, in, ...]`. `weight` is `[out, in / groups, ...]`, or if
    `transposed`, `[in, out / groups, ...]`. `bias` is `[out]`. All have one dtype, and any
    layout. A `MatmulConfig` can allow TF32.
    """
    out.shape = convolved(
        input, weight, stride, padding, dilation, transposed, output_padding, groups
    )
