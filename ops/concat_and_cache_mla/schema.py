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
        "scale": ["float32"],
        "kv_cache": [*HALF_AND_SINGLE, *FLOAT8, "uint8"],
    },
    short_forms=["kv_c, k_pe, slot_mapping, kv_cache"],
)
def concat_and_cache_mla(
    kv_c: Tensor,
    k_pe: Tensor,
    slot_mapping: PerCall[Tensor],
    scale: Tensor | None = None,
    kv_cache_dtype: str = "auto",
    *,
    kv_cache: Mutable,
) -> None:
    """Writes each token's latent and rotated key into its slot of MLA's cache, as vLLM does.

    `kv_c` is `[T, R]`, `k_pe` is `[T, P]`, and `kv_cache` is `[blocks, block, R + P]`.
    Slot `s` is place `s % block` of block `s // block`. A token with a negative slot, or
    past the end of `slot_mapping`, is padding. For a slot past the cache, the CPU raises
    and a GPU skips the token. Of tokens that share a slot, any one's element may stay.

    With a `kv_cache_dtype` of "auto", the cache has the tokens' dtype. Its name
    ("float16", "bfloat16" or "float32") means the same. With "fp8" or "fp8_e4m3", and
    "fp8_e5m2", it holds `token / scale` in that format, saturated, and may be uint8.
    `scale` has one element; left out, it is 1.

    "fp8_ds_mla" is DeepSeek V3.2's format, for an `R` of 512 and a `P` of 64. A slot is
    656 bytes, as uint8 or float8_e4m3fn: `kv_c` in float8_e4m3fn, a float32 scale for
    each 128 of its elements, and `k_pe` in bfloat16. A scale is the largest size that is
    not NaN, over 448, and at least 2^-126. `scale` is not read.
    """
