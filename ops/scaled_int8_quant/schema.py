from tools.generator.schema import HALF_AND_SINGLE, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={"scale": ["float32"], "out": ["int8"], "scale_out": ["float32"]},
)
def scaled_int8_quant(
    input: Tensor, scale: Tensor | None = None, *, out: Output, scale_out: Output
) -> None:
    """Rounds `input / scale` to int8, as vLLM's symmetric quantization does.

    `input` is `[..., d]`, and `scale` is one value or `[..., 1]`. Left out, it is each
    row's largest size over 127. `scale_out`, `[..., 1]`, gets each row's scale.

    Ties round to even, and results saturate. NaN becomes 0, and makes its row's own
    scale NaN, so that it reaches the product.
    """
    out.shape = input.shape
    scale_out.shape = (*input.shape[:-1], 1)
