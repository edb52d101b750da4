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
        "ssm_state_indices": INDEXES,
        "has_initial_state": ["bool"],
        "final_state": ["float32"],
    },
    mutable_with={"initial_state": "ssm_state_indices"},
)
def chunk_gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    initial_state: Tensor | None = None,
    cu_seqlens: PerCall[Tensor | None] = None,
    ssm_state_indices: PerCall[Tensor | None] = None,
    has_initial_state: PerCall[Tensor | None] = None,
    A_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    scale: float | None = None,
    output_final_state: bool = False,
    use_qk_l2norm_in_kernel: bool = False,
    null_block_id: int | None = None,
    *,
    out: Output,
    final_state: Output,
) -> None:
    """Runs the gated delta rule over prompts, as vLLM does for Qwen3-Next.

    `q` and `k` are `[B, T, H, Dk]`, `v` is `[B, T, Hv, Dv]`, and `g` and `beta` are
    `[B, T, Hv]`. `H` divides `Hv`. With `cu_seqlens`, B is 1, and sequence `i` has the
    tokens from `cu_seqlens[i]` up to `cu_seqlens[i + 1]`. Each value head has a state S,
    `[Dv, Dk]`, which is the transpose of transformers'. For each token:

        S = exp(g) * S
        S = S + beta * outer(v - S @ k, k)
        out = scale * S @ q

    `scale` is `1 / sqrt(Dk)` by default. `use_qk_l2norm_in_kernel` first divides q and k
    by `sqrt(sum(x * x) + 1e-6)`. With `A_log` and `dt_bias`, both `[Hv]`, the gates are
    `-exp(A_log) * softplus(g + dt_bias)` and `sigmoid(beta)`.

    `initial_state` and `final_state` are `[sequences, Hv, Dv, Dk]`, but the second is
    empty unless `output_final_state`. A sequence starts from zeros without the first, or
    where `has_initial_state` is false. With `ssm_state_indices`, `initial_state` is a
    pool, in which sequence `i` reads and then writes the slot `ssm_state_indices[i]`.

    A sequence whose slot is negative or `null_block_id` is padding: it gets zeros, as
    tokens in no sequence do, and changes no state. The CPU raises for an index out of
    range, and where two sequences share a slot. On a GPU, an index out of range makes
    its sequence padding.
    """
    out.shape = v.shape
    count = v.shape[0] if cu_seqlens is None else cu_seqlens.shape[0] - 1
    final_state.shape = (
        (count, *v.shape[2:], k.shape[3]) if output_final_state else (0,)
    )
