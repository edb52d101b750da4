from tools.generator.schema import (
    FLOAT8,
    HALF_AND_SINGLE,
    DType,
    Output,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "a": ["int8", *FLOAT8],
        "b": ["int8", *FLOAT8],
        "scale_a": ["float32"],
        "scale_b": ["float32"],
    },
    # vLLM's own order.
    short_forms=["a, b, scale_a, scale_b, out_dtype, bias, out"],
)
def cutlass_scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    out_dtype: DType | None = None,
    *,
    out: Output,
) -> None:
    """Computes `(a @ b) * scale_a * scale_b + bias` from int8 or float8, as vLLM does.

    `a` is `[..., K]`, with M rows in all, and `b` is `[K, N]`: both int8, or both float8.
    Each scale may be one value. Else `scale_a` has one for each row of `a`, as
    `[..., 1]`, `[M, 1]` or `[M]`, and `scale_b` one for each column of `b`, as `[1, N]`,
    `[N, 1]` or `[N]`. `bias` has N values of `out_dtype`, which may be left out if `out`
    or `bias` shows it.

    float8 may have block scales instead. With B = ceil(K / 128), `scale_a` is then
    `[..., B]` or `[M, B]`, and `scale_b` is `[B, ceil(N / 128)]`. The sum of each 128
    products is multiplied by both of its scales.

    Any layout works. For speed, `a` is row-major and `b` column-major, and K and N are
    multiples of 16.
    """
    out.shape = (*a.shape[:-1], b.shape[1])
