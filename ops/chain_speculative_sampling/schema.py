from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    INTEGERS,
    Mutable,
    Operand,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "draft_token_ids": INDEXES,
        "maybe_output_accepted_token_num": INDEXES,
        "maybe_output_emitted_draft_token_num": INDEXES,
        "seed": INTEGERS,
        "offset": INTEGERS,
        "out": INDEXES,
    },
)
def chain_speculative_sampling(
    draft_probs: Tensor,
    draft_token_ids: PerCall[Tensor],
    target_probs: Tensor,
    maybe_output_accepted_token_num: Mutable | None = None,
    maybe_output_emitted_draft_token_num: Mutable | None = None,
    deterministic: bool = True,
    seed: Operand | None = None,
    offset: Operand | None = None,
    *,
    out: Output,
) -> None:
    """Verifies each row's chain of draft tokens by rejection sampling, as FlashInfer does.

    `draft_token_ids`, `[B, n]`, were drawn from q, `draft_probs`, `[B, n, V]`. The target
    model's p is `target_probs`, `[B, n + 1, V]`. A draft is accepted with probability
    `min(1, p / q)`. The first that is not is replaced by a draw from `max(p - q, 0)`, or
    from p if that is all 0. If all are accepted, a bonus token is drawn from the last p.
    `out`, `[B, n + 1]` of the ids' dtype, has those tokens and then -1.

    A draft of -1 ends a shorter chain, whose bonus token is drawn from the p in its place.
    For any other id out of range, the CPU raises and a GPU takes it for -1. NaN and
    negative probabilities count as 0, and a p with nothing else gives token 0.

    Both counters are `[B]`, and are added to. The emitted one gets the number of drafts
    in `out`. The accepted one also counts those that pass after the first rejection.

    `seed`, `offset` and `deterministic` are as in `top_k_top_p_sampling_from_logits`, with
    one value or one for each row. The same ones may have drawn the drafts.
    """
    out.shape = target_probs.shape[:2]
