from tools.generator.schema import (
    NUMBERS,
    CastOutput,
    Operand,
    PerCall,
    Scalar,
    broadcast,
    operator,
)


@operator(
    dtypes=NUMBERS, in_place=["input", "other"], short_forms=["input, other, out"]
)
def add(
    input: Operand, other: Operand, alpha: PerCall[Scalar] = 1, *, out: CastOutput
) -> None:
    """Computes `input + alpha * other`, as `torch.add` does.

    The operands broadcast, and their dtypes promote by PyTorch's rules. Integers
    wrap on overflow, and `alpha` must then be a whole number that their dtype holds.
    """
    out.shape = broadcast(input.shape, other.shape)
