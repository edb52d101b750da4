from tools.generator.schema import (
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
        "cu_seqlens": INDEXES,
        "state_batch_indices": INDEXES,
        "has_initial_state": ["bool"],
        "final_states": ["float32"],
    },
    mutable_with={"initial_states": "state_batch_indices"},
    allocated_with={"final_states": "return_final_states"},
)
def mamba_chunk_scan_combined(
    x: Tensor,
    dt: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    z: Tensor | None = None,
    dt_bias: Tensor | None = None,
    initial_states: Tensor | None = None,
    cu_seqlens: PerCall[Tensor | None] = None,
    state_batch_indices: PerCall[Tensor | None] = None,
    has_initial_state: PerCall[Tensor | None] = None,
    dt_softplus: bool = False,
    dt_min: float = 0.0,
    dt_max: float | None = None,
    return_final_states: bool = False,
    null_block_id: int | None = None,
    *,
    out: Output,
    final_states: Output | None,
) -> None:
    """Runs `selective_state_update` over prompts: the prefill of Mamba-2.

    `x` and `z` are `[B, T, H, P]`, `dt` is `[B, T, H]`, and `B` and `C` are
    `[B, T, groups, N]`. With `cu_seqlens`, they have no B or one of 1, and sequence `i` has
    the tokens from `cu_seqlens[i]` up to `cu_seqlens[i + 1]`. `A`, `D` and `dt_bias` are
    `[H]`. They and `dt` may also have the further sizes of `selective_state_update`.
    After its bias and softplus, `dt` is clamped to `dt_min` and `dt_max`, which are
    vLLM's `dt_limit`. The caller picks no chunk size.

    `initial_states` and `final_states` are `[sequences, H, P, N]`. A sequence starts from
    zeros without the first, or where `has_initial_state` is false. With
    `state_batch_indices`, `initial_states` is a pool, in which sequence `i` reads and then
    writes the slot `state_batch_indices[i]`.

    A sequence whose slot is negative or `null_block_id` is padding: it gets zeros, as
    tokens in no sequence do, and changes no state. The CPU raises for an index out of
    range, and where two sequences share a slot. On a GPU, an index out of range makes
    its sequence padding.
    """
    out.shape = x.shape
    count = x.shape[0] if cu_seqlens is None else cu_seqlens.shape[0] - 1
    final_states.shape = (count, *x.shape[-2:], B.shape[-1])
