from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    Mutable,
    PerCall,
    Tensor,
    operator,
)


@operator(dtypes=HALF_AND_SINGLE, dtypes_of={"token_lora_mapping": INDEXES})
def lora_expand(
    inputs: Tensor,
    lora_b_weights: list[Tensor],
    token_lora_mapping: PerCall[Tensor],
    offset_start: int = 0,
    add_inputs: bool = False,
    *,
    output_tensor: Mutable,
) -> None:
    """Multiplies each token by the B matrices of its LoRA adapter, as vLLM does.

    `inputs` is `[slices, T, rank]`, and `token_lora_mapping`, `[T]`, has each token's
    adapter. Each slice has its own weights and its own N: `[adapters, N, rank]` or
    `[adapters, 1, N, rank]`. The slices' `B @ x` lie side by side in `output_tensor`,
    `[T, columns]`, from column `offset_start` on. With `add_inputs` they are added to
    what it holds. `inputs`, the weights and the output may each have their own dtype.

    The row of a token with a negative adapter stays as it is. For one past the adapters,
    the CPU raises and a GPU leaves the row.
    """
