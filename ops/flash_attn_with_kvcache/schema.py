from collections.abc import Sequence

from tools.generator.schema import (
    FLOAT8,
    HALF_AND_SINGLE,
    INDEXES,
    Named,
    Operand,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "q": [*HALF_AND_SINGLE, *FLOAT8],
        "k_cache": [*HALF_AND_SINGLE, *FLOAT8],
        "v_cache": [*HALF_AND_SINGLE, *FLOAT8],
        "cache_seqlens": INDEXES,
        "cache_batch_idx": INDEXES,
        "cache_leftpad": INDEXES,
        "block_table": INDEXES,
        "alibi_slopes": ["float32"],
        "softmax_lse": ["float32"],
        "q_descale": ["float32"],
        "k_descale": ["float32"],
        "v_descale": ["float32"],
        "new_token_mask": ["bool"],
    },
    mutable_with={"k_cache": "k", "v_cache": "v"},
    allocated_with={"softmax_lse": "return_softmax_lse"},
    short_forms=[
        "q, k_cache, v_cache, out",
        # flash-attn's own order.
        "q, k_cache, v_cache, k, v, rotary_cos, rotary_sin, cache_seqlens,"
        " cache_batch_idx, cache_leftpad, block_table, softmax_scale, causal,"
        " window_size, softcap, rotary_interleaved, alibi_slopes, num_splits,"
        " return_softmax_lse, out",
    ],
)
def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: PerCall[Operand | None] = None,
    cache_batch_idx: PerCall[Tensor | None] = None,
    cache_leftpad: PerCall[Tensor | None] = None,
    block_table: PerCall[Tensor | None] = None,
    alibi_slopes: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    out: Output,
    softmax_lse: Output | None,
    s_aux: Named[Tensor | None] = None,
    q_descale: Named[PerCall[Tensor | None]] = None,
    k_descale: Named[PerCall[Tensor | None]] = None,
    v_descale: Named[PerCall[Tensor | None]] = None,
    new_token_mask: Named[Tensor | None] = None,
) -> None:
    """Computes attention over a cache, after adding new tokens, as flash-attn does.

    `q` is `[B, S, H, D]`. The caches are `[rows, length, H_kv, D]`, or with
    `block_table`, `[rows, max_pages]`, they are `[pages, page_size, H_kv, D]` for any
    page size. Sequence `i` has row `cache_batch_idx[i]`, by default `i`, from position
    `cache_leftpad[i]` up to `cache_seqlens[i]`. That may be one number, and is by
    default the whole row. Tensors are read on the device, so that one captured graph
    serves every step. `v_cache` may have a `D` of its own, and without `k` it may be a
    view of `k_cache`.

    `k` and `v`, `[B, S_new, H_kv, D]` of the dtype of `out`, are first written at
    `cache_seqlens`, which is left as it is. They are divided by their descales, and
    saturate in a float8 cache. No two sequences may write to one place. With
    `rotary_cos` and `rotary_sin`, `[positions, rot_dim / 2]`, the new keys and the
    queries are rotated and rounded to their dtype, and `q` must have the shape and dtype
    of `out`. Without `causal` or a window, all queries then have the position of the
    first new key.

    The dtypes, the descales, `s_aux`, `causal`, `window_size`, `softcap`, `alibi_slopes`
    and `softmax_scale` are as in `flash_attn_varlen_func`. So is `new_token_mask`, which
    broadcasts to `[B, S, W]`. `num_splits` changes nothing: the kernel chooses.

    A query with no key gets zeros, and its sink or else -inf as `softmax_lse`, which is
    `[B, H, S]`. For an index out of range the CPU raises. A GPU writes zeros for a
    sequence whose length or row is, reads zeros from such a page, and leaves a token
    with no angles unrotated.
    """
    out.shape = (*q.shape[:-1], v_cache.shape[-1])
    softmax_lse.shape = (q.shape[0], q.shape[2], q.shape[1])
