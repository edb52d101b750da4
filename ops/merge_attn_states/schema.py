from tools.generator.schema import HALF_AND_SINGLE, Output, PerCall, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "prefix_lse": ["float32"],
        "suffix_lse": ["float32"],
        "output_scale": ["float32"],
        "output": [*HALF_AND_SINGLE, "float8_e4m3fn"],
        "output_lse": ["float32"],
    },
    in_place=["prefix_output", "suffix_output"],
    allocated_with={"output_lse": "return_lse"},
    short_forms=["prefix_output, prefix_lse, suffix_output, suffix_lse, output"],
)
def merge_attn_states(
    prefix_output: Tensor,
    prefix_lse: Tensor,
    suffix_output: Tensor,
    suffix_lse: Tensor,
    output_scale: Tensor | None = None,
    prefill_tokens_with_context: PerCall[int | None] = None,
    return_lse: bool = False,
    *,
    output: Output,
    output_lse: Output | None,
) -> None:
    """Merges attention over two sets of keys into attention over both, as vLLM does.

    Each side has its result, `[T, H, D]`, and the natural log-sum-exp of its scores,
    `[H, T]`. The softmax of the two log-sum-exps weighs the results. `output_lse` gets
    that of all the scores, and `return_lse` allocates it.

    A log-sum-exp of -inf or +inf marks a side with no keys, whose result may hold
    anything. Two such sides give zeros and -inf. The tokens from
    `prefill_tokens_with_context` on have no prefix, whatever `prefix_lse` says.

    With `output_scale`, of one element, `output` is float8_e4m3fn and holds the result
    over that scale, saturated.
    """
    output.shape = prefix_output.shape
    output_lse.shape = prefix_lse.shape
