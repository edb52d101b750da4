from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    Mutable,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "query_start_loc": INDEXES,
        "cache_indices": INDEXES,
        "has_initial_state": ["bool"],
    },
    in_place=["x"],
)
def causal_conv1d_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    conv_states: Mutable | None = None,
    query_start_loc: PerCall[Tensor | None] = None,
    cache_indices: PerCall[Tensor | None] = None,
    has_initial_state: PerCall[Tensor | None] = None,
    activation: str | None = "silu",
    null_block_id: int | None = None,
    *,
    out: Output,
) -> None:
    """Convolves each channel of a prompt with its own filter, causally, as vLLM does.

    `x` is `[B, C, T]`, or `[C, T]` with sequence `i` from `query_start_loc[i]` up to
    `query_start_loc[i + 1]`. `weight` is `[C, W]`, with its last tap on the current
    token, and `bias` is `[C]`. `activation` is "silu" ("swish") or None.

    `conv_states` is `[slots, C, W - 1]`, and sequence `i` has the slot `cache_indices[i]`,
    or else `i`. Its last `W - 1` inputs are stored there, the oldest first. It starts from
    those that are there if `has_initial_state[i]`, and otherwise, or by default, from
    zeros. With `cache_indices`, the states may have further columns, which are not used.

    A sequence whose slot is negative or `null_block_id` is padding: it gets zeros, as
    tokens in no sequence do, and changes no state. The CPU raises for an index out of
    range, and where two sequences share a slot. On a GPU, an index out of range makes
    its sequence padding.
    """
    out.shape = x.shape
