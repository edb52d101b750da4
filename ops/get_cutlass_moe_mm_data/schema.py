from tools.generator.schema import INDEXES, Mutable, Output, PerCall, Tensor, operator


@operator(
    dtypes=["int32"],
    dtypes_of={"topk_ids": INDEXES},
    short_forms=[
        "topk_ids, num_experts, n, k, expert_offsets, problem_sizes1, problem_sizes2,"
        " input_permutation, output_permutation, blockscale_offsets"
    ],
)
def get_cutlass_moe_mm_data(
    topk_ids: PerCall[Tensor],
    num_experts: int,
    n: int,
    k: int,
    is_gated: bool = True,
    *,
    expert_offsets: Output,
    problem_sizes1: Output,
    problem_sizes2: Output,
    input_permutation: Output,
    output_permutation: Output,
    blockscale_offsets: Mutable | None = None,
) -> None:
    """Sorts the tokens' choices by expert for a grouped product, as vLLM does.

    `topk_ids` is `[T, top_k]`, for up to 1024 experts. Each expert's pairs keep their
    order, and start at its entry of `expert_offsets`, `[E + 1]`. `input_permutation`
    has the token of each sorted row, and `output_permutation` the row of each pair.
    `blockscale_offsets`, `[E + 1]`, gets the offsets for counts rounded up to 128.

    For an expert with `m` pairs, `problem_sizes1` has `(m, 2 * n, k)`, or `(m, n, k)` if
    not `is_gated`, and `problem_sizes2` has `(m, k, n)`. As vLLM's kernels expect, the
    first two trade places for up to 64 pairs with no `blockscale_offsets`.

    A pair with a negative id is padding. Its row is `expert_offsets[E]`, the first that
    no expert has, and all such rows have token 0. For an id past the experts, the CPU
    raises and a GPU does the same as for a negative one.
    """
    expert_offsets.shape = (num_experts + 1,)
    problem_sizes1.shape = problem_sizes2.shape = (num_experts, 3)
    input_permutation.shape = output_permutation.shape = (topk_ids.numel(),)
