from tools.generator.schema import HALF_AND_SINGLE, DType, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={"out_q": ["float8_e4m3fn"], "out_s": ["float32"]},
    short_forms=["x, group_size, out_q, out_s"],
)
def per_token_group_quant_fp8(
    x: Tensor,
    group_size: int,
    eps: float = 1e-10,
    dtype: DType | None = None,
    column_major_scales: bool = False,
    tma_aligned_scales: bool = False,
    use_ue8m0: bool | None = None,
    *,
    out_q: Output,
    out_s: Output,
) -> None:
    """Quantizes each `group_size` neighbours to float8 with one scale, as vLLM does.

    `x` is `[..., M, K]` or `[K]`, and `group_size` divides K. A group's scale is its
    largest size, at least `eps`, over 448. `use_ue8m0` rounds that up to a power of two,
    no less than 2^-33. `out_s`, `[..., M, K / group_size]`, gets the scales, and `out_q`
    gets `x / scale`. A group with NaN has the scale NaN. `dtype` can only be
    float8_e4m3fn.

    Outputs that are left out are allocated row-major, unlike vLLM's. For any other
    layout, pass `out_s`: it may have any strides. `column_major_scales` demands that
    its last two are `(1, M)`, or with `tma_aligned_scales` that they are 1 and M rounded
    up to a multiple of 4. Under torch.compile, these two also need `out_q`.
    """
    out_q.shape = x.shape
    out_s.shape = (*x.shape[:-1], x.shape[-1] // group_size)
