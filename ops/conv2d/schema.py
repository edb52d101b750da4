from tools.generator.schema import (
    FLOATS,
    Output,
    Padding,
    Sizes,
    Tensor,
    convolved,
    operator,
)


@operator(dtypes=FLOATS)
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    out: Output,
) -> None:
    """Convolves as `torch.nn.functional.conv2d` does.

    `input` is `[batch, in, height, width]`, where the batch may be left out.
    `padding` may also be "valid" or "same". All else is as in `convolution`.
    """
    out.shape = convolved(input, weight, stride, padding, dilation)
