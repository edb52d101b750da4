from tools.generator.schema import HALF_AND_SINGLE, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "scale": ["float32"],
        "scale_ub": ["float32"],
        "out": ["float8_e4m3fn"],
        "scale_out": ["float32"],
    },
    short_forms=["input, scale, out, scale_out"],
)
def scaled_fp8_quant(
    input: Tensor,
    scale: Tensor | None = None,
    scale_ub: Tensor | None = None,
    *,
    out: Output,
    scale_out: Output,
) -> None:
    """Rounds `input / scale` to float8_e4m3fn, as vLLM does. Results saturate.

    `input` is `[..., d]`, and `scale` is one value or `[..., 1]`. Left out, it is found
    for each row, as with vLLM's `use_per_token_if_dynamic`: the largest size, at most
    `scale_ub`, over 448, and no less than 1 / (448 * 512). A row with NaN then has the
    scale NaN. `scale_out`, `[..., 1]`, gets each row's scale.
    """
    out.shape = input.shape
    scale_out.shape = (*input.shape[:-1], 1)
