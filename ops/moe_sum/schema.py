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
    dtypes_of={"topk_ids": INDEXES, "expert_map": INDEXES},
    short_forms=["input, output"],
)
def moe_sum(
    input: Tensor,
    topk_ids: PerCall[Tensor | None] = None,
    expert_map: Tensor | None = None,
    *,
    output: Output,
) -> None:
    """Sums each token's k results, from `[T, k, hidden]` to `[T, hidden]`, as vLLM does.

    With `topk_ids`, `[T, k]`, a result is not read if its id is negative, or if the id's
    entry in `expert_map` is. For an id past that map, the CPU raises and a GPU skips.
    """
    output.shape = (input.shape[0], input.shape[2])
