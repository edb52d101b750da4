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
        "state_batch_indices": INDEXES,
        "dst_state_batch_indices": INDEXES,
        "num_accepted_tokens": INDEXES,
        "cu_seqlens": INDEXES,
    },
)
def selective_state_update(
    state: Mutable,
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    dt_bias: Tensor | None = None,
    z: Tensor | None = None,
    state_batch_indices: PerCall[Tensor | None] = None,
    dst_state_batch_indices: PerCall[Tensor | None] = None,
    num_accepted_tokens: PerCall[Tensor | None] = None,
    cu_seqlens: PerCall[Tensor | None] = None,
    dt_softplus: bool = False,
    null_block_id: int | None = None,
    *,
    out: Output,
) -> None:
    """Takes Mamba's states a token further, or a few, as vLLM does in decode.

    `state` is `[slots, H, P, N]`. `x`, `dt` and `z` are `[T, H, P]`, and `B` and `C` are
    `[T, groups, N]`, where `groups` divides `H`. `A` is `[H, P, N]`, and `D` and `dt_bias`
    are `[H, P]`. Those three and `dt` may end at `H`, as in Mamba-2. As in Mamba, all may
    instead leave out `H` and `groups`. For each token:

        dt = dt + dt_bias, and its softplus if `dt_softplus`
        state = exp(A * dt) * state + outer(dt * x, B)
        out = (state @ C + D * x) * silu(z)

    Each token is a sequence, unless `cu_seqlens` packs them. Sequence `i` reads the slot
    `state_batch_indices[i]`, or else `i`, and writes `dst_state_batch_indices[i]`, or else
    the same. With `num_accepted_tokens`, the indices are `[sequences, S]`: the state after
    token `t` goes to the slot of column `t`, and sequence `i` starts from column
    `num_accepted_tokens[i] - 1`, where 0 counts as 1. Otherwise only column 0 counts.

    A sequence whose slot is negative or `null_block_id` is padding: it gets zeros, as
    tokens in no sequence do, and changes no state. The CPU raises for an index out of
    range, and where two sequences share a slot. On a GPU, an index out of range makes
    its sequence padding.
    """
    out.shape = x.shape
