from tools.generator.schema import HALF_AND_SINGLE, Output, PerCall, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "b_qweight": ["uint8"],
        "b_qzeros": ["uint8"],
        "topk_weights": ["float32"],
        "sorted_token_ids": ["int32"],
        "expert_ids": ["int32"],
        "num_tokens_post_pad": ["int32"],
    },
)
def moe_wna16_gemm(
    input: Tensor,
    b_qweight: Tensor,
    b_scales: Tensor,
    b_qzeros: Tensor | None,
    topk_weights: Tensor | None,
    sorted_token_ids: PerCall[Tensor],
    expert_ids: PerCall[Tensor],
    num_tokens_post_pad: PerCall[Tensor],
    top_k: int,
    block_size_m: int,
    block_size_n: int,
    block_size_k: int,
    bit: int,
    *,
    output: Output,
) -> None:
    """Computes `moe_gemm` with weights of 4 or 8 `bit`s, in vLLM's layout.

    `b_qweight` is `[E, N, K / per_byte]`, with a byte's first code in its low bits.
    `b_scales` is `[E, N, groups]`, for equal groups of whole bytes along K. `b_qzeros` is
    `[E, N / per_byte, groups]`, and by default 8 or 128. A weight is
    `(code - zero) * scale`, rounded to the dtype of `input`, which the scales have too.

    `block_size_n` and `block_size_k` change nothing: the kernel chooses.
    """
    output.shape = (input.shape[0], top_k, b_qweight.shape[1])
