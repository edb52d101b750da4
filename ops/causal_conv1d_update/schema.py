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
        "conv_state_indices": INDEXES,
        "num_accepted_tokens": INDEXES,
        "query_start_loc": INDEXES,
    },
    in_place=["x"],
    short_forms=["x, conv_state, weight, bias, activation, out"],
)
def causal_conv1d_update(
    x: Tensor,
    conv_state: Mutable,
    weight: Tensor,
    bias: Tensor | None = None,
    conv_state_indices: PerCall[Tensor | None] = None,
    num_accepted_tokens: PerCall[Tensor | None] = None,
    query_start_loc: PerCall[Tensor | None] = None,
    activation: str | None = None,
    max_query_len: int = -1,
    null_block_id: int | None = None,
    validate_data: bool = False,
    *,
    out: Output,
) -> None:
    """Takes `causal_conv1d_fn` a few tokens further from its states, as vLLM does.

    `x` is `[B, C]`, `[B, C, S]`, or `[T, C]` packed by `query_start_loc`. Unlike vLLM's,
    it is overwritten only if it is also `out`. Sequence `i` has the slot
    `conv_state_indices[i]`, or else `i`, of `conv_state`, `[slots, C, W - 1]`. Of indices
    with columns, the first counts. A state with further columns needs indices, and has
    the inputs in its first ones.

    With `num_accepted_tokens`, a state has at least `W - 2 + S` columns, and keeps
    `W - 2` earlier inputs and all the new ones. Sequence `i` goes on from the first
    `num_accepted_tokens[i]` tokens of the call before; 0 counts as 1.
    `max_query_len` and `validate_data` change nothing.

    A sequence whose slot is negative or `null_block_id` is padding: it gets zeros, as
    tokens in no sequence do, and changes no state. The CPU raises for an index out of
    range, and where two sequences share a slot. On a GPU, an index out of range makes
    its sequence padding.
    """
    out.shape = x.shape
