from tools.generator.schema import FLOATS, SIGNED, Output, Tensor, operator, reduced


@operator(
    dtypes=[*FLOATS, *SIGNED, "uint8"],
    dtypes_of={"out": ["int64"]},
    short_forms=["input, dim, out", "input, out"],
)
def argmax(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Output
) -> None:
    """Finds the index of the first maximum along `dim`, as `torch.argmax` does.

    With no `dim`, the index is into the flattened `input`. NaN is larger than any
    number. `keepdim` leaves a size of 1 for each dimension that was searched.
    """
    out.shape = reduced(input, dim, keepdim)
