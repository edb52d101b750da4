from tools.generator.schema import FLOATS, Output, Tensor, broadcast, operator


@operator(
    dtypes=FLOATS,
    dtypes_of={"attn_mask": ["bool", *FLOATS]},
    short_forms=["query, key, value, out"],
    input_or_output="attn_mask",
)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    *,
    out: Output,
) -> None:
    """Computes `softmax(scale * query @ key.mT + attn_mask) @ value`, as torch does.

    `query` is `[..., L, E]`, `key` is `[..., S, E]` and `value` is `[..., S, Ev]`. The
    leading dimensions broadcast. With `enable_gqa` the last of them counts heads, and
    `key` and `value` may share a number that divides `query`'s.

    `attn_mask` broadcasts to `[..., L, S]`. It is added, or if it is bool, hides the keys
    where it is false. `is_causal` lets query `i` see keys 0 to `i`. A query with no key
    gets zeros. `scale` is finite, and `1 / sqrt(E)` by default. `dropout_p` must be 0.

    In Python, the last of four positional arguments is `attn_mask` or `out`, whichever
    its shape and dtype allow. If they allow both, the call is refused: name it.
    """
    keys = broadcast(key.shape[:-2], value.shape[:-2])
    batch = broadcast(query.shape[:-2], (*keys[:-1], 1) if enable_gqa else keys)
    out.shape = (*batch, query.shape[-2], value.shape[-1])
