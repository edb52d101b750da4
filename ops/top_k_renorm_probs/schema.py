from tools.generator.schema import (
    HALF_AND_SINGLE,
    INTEGERS,
    Operand,
    Output,
    Tensor,
    operator,
)


@operator(dtypes=HALF_AND_SINGLE, dtypes_of={"top_k": INTEGERS}, in_place=["probs"])
def top_k_renorm_probs(probs: Tensor, top_k: Operand, *, out: Output) -> None:
    """Keeps the top k of each row of `probs`, `[B, V]`, as FlashInfer does.

    A token stays if fewer than `top_k` are likelier, so ties stay. Those that stay are
    divided by their sum, and the others become 0. `top_k` is one value, or one for each
    row. One below 1 is no limit.

    NaN and negative numbers count as 0, and a row with nothing else gives zeros.
    """
    out.shape = probs.shape
