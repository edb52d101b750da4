from tools.generator.schema import HALF_AND_SINGLE, DType, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "scale": ["float32"],
        "scale_ub": ["float32"],
        "out": ["float8_e4m3fn", "int8"],
        "scale_out": ["float32"],
    },
)
def act_and_mul_quant(
    input: Tensor,
    scale: Tensor | None = None,
    scale_ub: Tensor | None = None,
    activation: str = "silu",
    quant_dtype: DType | None = None,
    group_size: int | None = None,
    swiglu_alpha: float | None = None,
    swiglu_limit: float | None = None,
    *,
    out: Output,
    scale_out: Output,
) -> None:
    """Quantizes a gated activation of `input` to float8 or int8.

    `input` is `[..., 2 * d]`, and `out` is `[..., d]`. `activation` is "silu", as in
    `silu_and_mul`; "gelu" or "gelu_tanh", as in `gelu_and_mul`; or "swigluoai", as in
    `swigluoai_and_mul` with `swiglu_alpha` and `swiglu_limit`, which no other takes.

    `out` gets the activation, in float32, over its scale. `quant_dtype` is float8_e4m3fn,
    which is the default, or int8. `scale` is one value or `[..., 1]`. Left out, it is found
    for each row, or for each `group_size` neighbours, by the rule of `scaled_fp8_quant`
    with its `scale_ub`, or that of `scaled_int8_quant`. `scale_out`, `[..., 1]` or
    `[..., d / group_size]`, gets the scales.
    The native kernel gives a row the same bits in any batch and any layout.
    """
    width = input.shape[-1] // 2
    out.shape = (*input.shape[:-1], width)
    groups = 1 if group_size is None else width // group_size
    scale_out.shape = (*input.shape[:-1], groups)
