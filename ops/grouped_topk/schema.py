from tools.generator.schema import HALF_AND_SINGLE, INDEXES, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={"topk_values": ["float32"], "topk_indices": [*INDEXES, "uint32"]},
)
def grouped_topk(
    scores: Tensor,
    bias: Tensor | None,
    num_expert_group: int,
    topk_group: int,
    topk: int,
    renormalize: bool = False,
    routed_scaling_factor: float = 1.0,
    scoring_func: int = 0,
    *,
    topk_values: Output,
    topk_indices: Output,
) -> None:
    """Chooses each token's `topk` experts among its best groups, as vLLM does.

    `scores` is `[T, E]`. A `scoring_func` of 0 takes them as they are, and 1 takes their
    sigmoid. The experts form `num_expert_group` equal groups, of which the best
    `topk_group` are kept. A group counts as the sum of its two best scores with `bias`
    added, or with no `bias` as its best score. A score that is infinite counts as NaN.
    All else is as in `topk_sigmoid`.
    """
    topk_values.shape = topk_indices.shape = (scores.shape[0], topk)
