from tools.generator.schema import INDEXES, Output, PerCall, Tensor, operator


@operator(
    dtypes=["int32"],
    dtypes_of={"topk_ids": INDEXES, "expert_map": INDEXES},
)
def moe_align_block_size(
    topk_ids: PerCall[Tensor],
    expert_map: PerCall[Tensor | None],
    num_experts: int,
    block_size: int,
    *,
    sorted_token_ids: Output,
    experts_ids: Output,
    num_tokens_post_pad: Output,
) -> None:
    """Sorts the tokens' choices into blocks of one expert each, as vLLM does.

    `topk_ids` is `[T, k]`, for up to 1024 experts. `sorted_token_ids` gets each expert's
    pairs, as `t * k + j` in rising order, padded to whole blocks with `T * k`.
    `experts_ids` gets each block's expert, and `num_tokens_post_pad`, `[1]`, the slots
    in use. The rest of the first two is `T * k` and -1. They may have any length that
    holds the worst case, and by default have `T * k + num_experts * (block_size - 1)`
    slots.

    `expert_map`, `[num_experts]`, replaces each id first. A pair with a negative id is
    left out. For one past the experts, the CPU raises and a GPU leaves it out.
    """
    slots = topk_ids.numel() + num_experts * (block_size - 1)
    sorted_token_ids.shape = (slots,)
    experts_ids.shape = ((slots + block_size - 1) // block_size,)
    num_tokens_post_pad.shape = (1,)
