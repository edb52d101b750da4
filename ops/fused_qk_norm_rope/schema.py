from collections.abc import Sequence

from tools.generator.schema import (
    FLOAT8,
    HALF_AND_SINGLE,
    INDEXES,
    Mutable,
    Named,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "position_ids": INDEXES,
        "slot_mapping": INDEXES,
        "k_scale": ["float32"],
        "v_scale": ["float32"],
        "key_cache": [*HALF_AND_SINGLE, *FLOAT8, "uint8"],
        "value_cache": [*HALF_AND_SINGLE, *FLOAT8, "uint8"],
    },
    # vLLM's own order.
    short_forms=[
        "qkv, num_heads_q, num_heads_k, num_heads_v, head_dim, eps, q_weight, k_weight,"
        " cos_sin_cache, is_neox, position_ids"
    ],
)
def fused_qk_norm_rope(
    qkv: Mutable,
    q_weight: Tensor | None,
    k_weight: Tensor | None,
    cos_sin_cache: Tensor | None,
    position_ids: PerCall[Tensor | None],
    num_heads_q: int,
    num_heads_k: int,
    num_heads_v: int,
    head_dim: int,
    eps: float = 1e-6,
    is_neox: bool = True,
    *,
    zero_centered_weight: Named[bool] = False,
    slot_mapping: Named[PerCall[Tensor | None]] = None,
    k_scale: Named[Tensor | None] = None,
    v_scale: Named[Tensor | None] = None,
    kv_cache_dtype: Named[str] = "auto",
    key_cache: Named[Mutable | None] = None,
    value_cache: Named[Mutable | None] = None,
    mrope_section: Named[Sequence[int]] = (),
    mrope_interleaved: Named[bool] = False,
) -> None:
    """Applies the RMS norm and then RoPE to each query and key head, as vLLM does.

    `qkv` is `[T, (num_heads_q + num_heads_k + num_heads_v) * head_dim]`. The weights are
    `[head_dim]`, and heads whose weight is None get no norm. With `zero_centered_weight`
    the norm multiplies by `1 + weight`, as Gemma's does.

    `position_ids`, `[T]`, picks rows of `cos_sin_cache`, `[max_position, rot_dim]`, which
    rotate the first `rot_dim` elements of a head as in `rotary_embedding`. That also
    describes M-RoPE's `[3, T]` positions and its two options. With no `cos_sin_cache`
    nothing is rotated. For a position out of range, the CPU raises and a GPU does not
    rotate the token. The weights and `cos_sin_cache` may have any of the dtypes.
    The native kernel gives a token the same bits in any batch and any layout.

    With `slot_mapping` and both caches, the call then does `reshape_and_cache_flash` on
    the keys and values that `qkv` now holds.
    """
