from tools.generator.schema import HALF_AND_SINGLE, Named, Output, Tensor, operator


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
    use_per_token_if_dynamic: Named[bool] = True,
) -> None:
    """Rounds `input / scale` to float8_e4m3fn, as vLLM does. Results saturate.

    `input` is `[..., d]`, and `scale` is one value or `[..., 1]`. Left out, it is found
    for each row: the largest size, at most `scale_ub`, over 448, and no less than
    1 / (448 * 512). A row with NaN then has the scale NaN. `scale_out`, `[..., 1]`, gets
    each row's scale.

    With no `scale` and `use_per_token_if_dynamic=False`, which is vLLM's default, the
    same rule finds one scale for the whole tensor, and `scale_out` is `[1]`. NaN does not
    count for it, so rows of padding may hold NaN or zeros, and nothing else.
    """
    out.shape = input.shape
    rows = (*input.shape[:-1], 1)
    found = rows if use_per_token_if_dynamic else (1,)
    scale_out.shape = found if scale is None else rows
