from tools.generator.schema import (
    FLOAT8,
    HALF_AND_SINGLE,
    INDEXES,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "q": [*HALF_AND_SINGLE, *FLOAT8],
        "k_cache": [*HALF_AND_SINGLE, *FLOAT8, "uint8"],
        "block_table": INDEXES,
        "cache_seqlens": INDEXES,
        "indices": INDEXES,
        "topk_length": INDEXES,
        "descale_q": ["float32"],
        "descale_k": ["float32"],
        "softmax_lse": ["float32"],
    },
    # FlashMLA's own order, up to its scheduling state.
    short_forms=[
        "q, k_cache, block_table, cache_seqlens, head_dim_v, out, softmax_lse"
    ],
)
def flash_mla_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    block_table: PerCall[Tensor | None] = None,
    cache_seqlens: PerCall[Tensor | None] = None,
    indices: PerCall[Tensor | None] = None,
    topk_length: PerCall[Tensor | None] = None,
    attn_sink: Tensor | None = None,
    descale_q: PerCall[Tensor | None] = None,
    descale_k: PerCall[Tensor | None] = None,
    head_dim_v: int = 512,
    softmax_scale: float | None = None,
    causal: bool = False,
    is_fp8_kvcache: bool = False,
    *,
    out: Output,
    softmax_lse: Output,
) -> None:
    """Computes multi-head latent attention over a paged cache, as FlashMLA does.

    `q` is `[B, S, H, D]`, and `k_cache` is `[pages, page_size, H_kv, D]` for any page
    size. The first `head_dim_v` elements of a key are its value. Sequence `i` has
    `cache_seqlens[i]` keys, in the pages `block_table[i]`. With `causal` its last query
    lines up with its last key. `softmax_scale` is finite, and `1 / sqrt(D)` by default.

    With `indices`, `[B, S, topk]`, each query token attends to the slots that it lists,
    as `page * page_size + offset`. A negative one is none, and one that repeats counts
    each time. Only the first `topk_length[i]` are read. `block_table` and
    `cache_seqlens` are then ignored, and `causal` must be false.

    The dtypes are as in `flash_attn_varlen_func`. `descale_q` and `descale_k` multiply
    `q` and the cache, and broadcast to `[B, H_kv]`. With `is_fp8_kvcache`, `D` is 576,
    `head_dim_v` is 512, and a key is 656 bytes of uint8 or float8_e4m3fn: 512 e4m3
    values, a float32 scale for each 128 of them, and 64 bfloat16 values.

    `attn_sink`, `[H]`, adds `exp(attn_sink)` to the softmax's denominator, but not to
    `softmax_lse`, `[B, H, S]`. A query with no key gets zeros and a `softmax_lse` of -inf.

    For an index out of range, or a descale that is negative or not finite, the CPU
    raises. A GPU gives no keys to a sequence whose length is out of range, reads zeros
    from such a page, and skips such a slot.
    """
    out.shape = (*q.shape[:-1], head_dim_v)
    softmax_lse.shape = (q.shape[0], q.shape[2], q.shape[1])
