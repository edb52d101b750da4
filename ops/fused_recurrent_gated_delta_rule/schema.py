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
        "cu_seqlens": INDEXES,
        "ssm_state_indices": INDEXES,
        "num_accepted_tokens": INDEXES,
    },
)
def fused_recurrent_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    initial_state: Mutable,
    cu_seqlens: PerCall[Tensor | None] = None,
    ssm_state_indices: PerCall[Tensor | None] = None,
    num_accepted_tokens: PerCall[Tensor | None] = None,
    A_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    scale: float | None = None,
    inplace_final_state: bool = True,
    use_qk_l2norm_in_kernel: bool = False,
    null_block_id: int | None = None,
    *,
    out: Output,
) -> None:
    """Takes `chunk_gated_delta_rule` a few tokens further, as vLLM does in decode.

    The operands are the same. `initial_state`, `[slots, Hv, Dv, Dk]`, is changed in
    place, so `inplace_final_state` must be true, and unlike vLLM this returns `out`
    alone. Sequence `i` has the slot `ssm_state_indices[i]`, or else `i`.

    Indices of `[sequences, S]` keep the state after token `t` in the slot of column `t`.
    Sequence `i` starts from column `num_accepted_tokens[i] - 1`, where 0 counts as 1, and
    by default from the first.

    A sequence whose slot is negative or `null_block_id` is padding: it gets zeros, as
    tokens in no sequence do, and changes no state. The CPU raises for an index out of
    range, and where two sequences share a slot. On a GPU, an index out of range makes
    its sequence padding.
    """
    out.shape = v.shape
