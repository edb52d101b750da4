from tools.generator.schema import (
    HALF_AND_SINGLE,
    DType,
    Mutable,
    Output,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "scale": ["float32"],
        "scale_ub": ["float32"],
        "out": ["float8_e4m3fn", "int8"],
        "scale_out": ["float32"],
    },
)
def rms_norm_quant(
    input: Tensor,
    weight: Tensor | None = None,
    residual: Mutable | None = None,
    scale: Tensor | None = None,
    scale_ub: Tensor | None = None,
    epsilon: float = 1e-6,
    quant_dtype: DType | None = None,
    group_size: int | None = None,
    zero_centered_weight: bool = False,
    *,
    out: Output,
    scale_out: Output,
) -> None:
    """Quantizes the RMS norm of `input`, or of `input + residual`, to float8 or int8.

    `input` is `[..., d]`. `residual` has its shape and dtype, and gets the sum, which is
    rounded to that dtype before the norm. `weight` is `[d]`, of any of the dtypes. With
    `zero_centered_weight` the norm multiplies by `1 + weight`, as Gemma's does.

    `out` gets the norm, in float32, over its scale. `quant_dtype` is float8_e4m3fn, which
    is the default, or int8. `scale` is one value or `[..., 1]`. Left out, it is found for
    each row, or for each `group_size` neighbours, by the rule of `scaled_fp8_quant` with
    its `scale_ub`, or that of `scaled_int8_quant`. `scale_out`, `[..., 1]` or
    `[..., d / group_size]`, gets the scales.
    The native kernel gives a row the same bits in any batch and any layout.
    """
    out.shape = input.shape
    groups = 1 if group_size is None else input.shape[-1] // group_size
    scale_out.shape = (*input.shape[:-1], groups)
