from tools.generator.schema import HALF_AND_SINGLE, Output, PerCall, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "topk_weights": ["float32"],
        "sorted_token_ids": ["int32"],
        "expert_ids": ["int32"],
        "num_tokens_post_pad": ["int32"],
    },
)
def moe_gemm(
    input: Tensor,
    weight: Tensor,
    topk_weights: Tensor | None,
    sorted_token_ids: PerCall[Tensor],
    expert_ids: PerCall[Tensor],
    num_tokens_post_pad: PerCall[Tensor],
    top_k: int,
    block_size_m: int,
    *,
    output: Output,
) -> None:
    """Multiplies each token by the weights of each expert that it chose.

    `input` is `[M, K]` and `weight` is `[E, N, K]`. The next three tensors are the
    outputs of `moe_align_block_size`, for blocks of `block_size_m`. For each pair `p` that
    they name, row `p` of the output is `weight[expert] @ input[p // top_k]`, times value
    `p` of `topk_weights`. Other rows are zero. No pair may be named twice.

    The output is `[M, top_k, N]`. One that is given may split its `M * top_k` rows in
    another way, as in a layer's second product, which has a `top_k` of 1.

    A negative expert marks padding. For one past `E`, the CPU raises and a GPU gives
    zeros. On a GPU, blocks of 16 suit decoding, and 128 suit prefill.
    """
    output.shape = (input.shape[0], top_k, weight.shape[1])
