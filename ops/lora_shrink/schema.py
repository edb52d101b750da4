from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    Mutable,
    PerCall,
    Tensor,
    operator,
)


@operator(dtypes=HALF_AND_SINGLE, dtypes_of={"token_lora_mapping": INDEXES})
def lora_shrink(
    inputs: Tensor,
    lora_a_weights: list[Tensor],
    token_lora_mapping: PerCall[Tensor],
    scaling: float = 1.0,
    *,
    output_tensor: Mutable,
) -> None:
    """Multiplies each token by the A matrices of its LoRA adapter, as vLLM does.

    `inputs` is `[T, K]`, and `token_lora_mapping`, `[T]`, has each token's adapter. The
    weights have the dtype of `inputs`, and each slice of the layer has its own:
    `[adapters, rank, K]` or `[adapters, 1, rank, K]`. `output_tensor` is
    `[slices, T, rank]` of any of the dtypes, and gets `scaling * A @ x`.

    A token with a negative adapter gets zeros. For one past the adapters, the CPU raises
    and a GPU gives zeros.
    """
