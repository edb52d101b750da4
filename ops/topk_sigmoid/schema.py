from tools.generator.schema import HALF_AND_SINGLE, INDEXES, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "is_padding": ["bool"],
        "topk_weights": ["float32"],
        "topk_ids": [*INDEXES, "uint32"],
        "token_expert_indices": ["int32"],
    },
    short_forms=[
        "gating_output, e_score_correction_bias, is_padding, renormalize,"
        " routed_scaling_factor, topk_weights, topk_ids, token_expert_indices"
    ],
)
def topk_sigmoid(
    gating_output: Tensor,
    e_score_correction_bias: Tensor | None = None,
    is_padding: Tensor | None = None,
    renormalize: bool = False,
    routed_scaling_factor: float = 1.0,
    topk: int | None = None,
    *,
    topk_weights: Output,
    topk_ids: Output,
    token_expert_indices: Output,
) -> None:
    """Chooses each token's k experts by the sigmoid of its logits, as vLLM does.

    All else is as in `topk_softmax`. The weights are multiplied by
    `routed_scaling_factor` last.
    """
    choices = (gating_output.shape[0], topk)
    topk_weights.shape = topk_ids.shape = token_expert_indices.shape = choices
