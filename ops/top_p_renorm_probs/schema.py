from tools.generator.schema import (
    HALF_AND_SINGLE,
    NUMBERS,
    Operand,
    Output,
    Tensor,
    operator,
)


@operator(dtypes=HALF_AND_SINGLE, dtypes_of={"top_p": NUMBERS}, in_place=["probs"])
def top_p_renorm_probs(probs: Tensor, top_p: Operand, *, out: Output) -> None:
    """Keeps the nucleus of each row of `probs`, `[B, V]`, as FlashInfer does.

    A token stays if the likelier ones have less than `top_p` of the row's sum. So ties
    stay, and so does the likeliest token. Those that stay are divided by their sum, and
    the others become 0. `top_p` is one value, or one for each row. NaN is no limit.

    In `probs`, NaN and negative numbers count as 0, and a row with nothing else gives
    zeros.
    """
    out.shape = probs.shape
