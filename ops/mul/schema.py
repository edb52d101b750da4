from tools.generator.schema import NUMBERS, CastOutput, Operand, broadcast, operator


@operator(dtypes=NUMBERS, in_place=["input", "other"])
def mul(input: Operand, other: Operand, *, out: CastOutput) -> None:
    """Computes `input * other`, as `torch.mul` does.

    The operands broadcast, and their dtypes promote by PyTorch's rules. Integers
    wrap on overflow.
    """
    out.shape = broadcast(input.shape, other.shape)
