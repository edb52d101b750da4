from tools.generator.schema import (
    FLOAT8,
    HALF_AND_SINGLE,
    INDEXES,
    Mutable,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "slot_mapping": INDEXES,
        "k_scale": ["float32"],
        "v_scale": ["float32"],
        "key_cache": [*HALF_AND_SINGLE, *FLOAT8, "uint8"],
        "value_cache": [*HALF_AND_SINGLE, *FLOAT8, "uint8"],
    },
    short_forms=["key, value, key_cache, value_cache, slot_mapping"],
)
def reshape_and_cache(
    key: Tensor,
    value: Tensor,
    key_cache: Mutable,
    value_cache: Mutable,
    slot_mapping: PerCall[Tensor],
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    kv_cache_dtype: str = "auto",
) -> None:
    """Does what `reshape_and_cache_flash` does, for the caches of vLLM's PagedAttention.

    `key_cache` is `[blocks, H, D / x, block, x]`, for any `x`, and `value_cache` is
    `[blocks, H, D, block]`.
    """
