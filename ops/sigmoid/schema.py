from tools.generator.schema import FLOATS, NUMBERS, CastOutput, Tensor, operator


@operator(dtypes=FLOATS, dtypes_of={"input": NUMBERS}, in_place=["input"])
def sigmoid(input: Tensor, *, out: CastOutput) -> None:
    """Computes `1 / (1 + exp(-input))`, as `torch.sigmoid` does.

    Integers and bools give float32.
    """
    out.shape = input.shape
