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
    short_forms=["key, value, slot_mapping, key_cache, value_cache"],
)
def reshape_and_cache_flash(
    key: Tensor,
    value: Tensor,
    slot_mapping: PerCall[Tensor],
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    kv_cache_dtype: str = "auto",
    *,
    key_cache: Mutable,
    value_cache: Mutable,
) -> None:
    """Writes each token's key and value into its slot of a paged cache, as vLLM does.

    `key` and `value` are `[T, H, D]`, each with its own `D`, and the caches are
    `[blocks, block, H, D]`. Slot `s` is place `s % block` of block `s // block`. A
    token with a negative slot, or past the end of `slot_mapping`, is padding. For a
    slot past the caches, the CPU raises and a GPU skips the token. Of tokens that
    share a slot, any one's element may stay.

    With a `kv_cache_dtype` of "auto", the caches have the tokens' dtype. Its name
    ("float16", "bfloat16" or "float32") means the same. With "fp8" or "fp8_e4m3", and
    "fp8_e5m2", they hold `token / scale` in that format, saturated, and may be uint8. A
    scale has one element or one per head; left out, it is 1.
    """
