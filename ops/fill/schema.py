from tools.generator.schema import ANY, Operand, Output, PerCall, Tensor, operator


@operator(dtypes=ANY, in_place=["input"])
def fill(input: Tensor, value: PerCall[Operand], *, out: Output) -> None:
    """Writes `value` over `out`, as `Tensor.fill_` does.

    `input` gives the shape and dtype, and is not read. `value` is a number that
    the dtype can hold, or a tensor of one element, which converts as in `cast`.
    """
