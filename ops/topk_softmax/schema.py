from tools.generator.schema import HALF_AND_SINGLE, INDEXES, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "is_padding": ["bool"],
        "topk_weights": ["float32"],
        "topk_indices": [*INDEXES, "uint32"],
        "token_expert_indices": ["int32"],
    },
    short_forms=[
        "gating_output, bias, is_padding, renormalize,"
        " topk_weights, topk_indices, token_expert_indices"
    ],
)
def topk_softmax(
    gating_output: Tensor,
    bias: Tensor | None = None,
    is_padding: Tensor | None = None,
    renormalize: bool = False,
    topk: int | None = None,
    *,
    topk_weights: Output,
    topk_indices: Output,
    token_expert_indices: Output,
) -> None:
    """Chooses each token's k experts by the softmax of its logits, as vLLM does.

    `gating_output` is `[T, E]`, for up to 1024 experts. The outputs are `[T, k]`, best
    first, and ties go to the lower index. Give `topk`, or outputs that show it.

    `bias`, `[E]`, is added to the scores for the choice, and not for the weights.
    `renormalize` divides the weights by their sum. A row that `is_padding`, `[T]`, gets
    ids of -1. A score that is NaN is chosen last, with a weight of 0.
    `token_expert_indices[t, j]` is `j * T + t`.
    """
    choices = (gating_output.shape[0], topk)
    topk_weights.shape = topk_indices.shape = token_expert_indices.shape = choices
