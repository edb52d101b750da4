from tools.generator.schema import ANY, Operand, Output, PerCall, Tensor, operator


@operator(dtypes=ANY, in_place=["input"])
def fill(input: Tensor, value: PerCall[Operand], *, out: Output) -> None:
    """Writes `value` over `out`: `fill(x, value, x)` is `x.fill_(value)`.

    `input` gives the shape and dtype, and is neither read nor written, so
    `fill(x, value)` returns a new tensor. `value` is a number that the dtype can hold,
    or a tensor of one element, which converts as in `cast`.
    """
    out.shape = input.shape
