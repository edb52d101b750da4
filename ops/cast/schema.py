from tools.generator.schema import ANY, DType, Output, Tensor, operator


@operator(dtypes=ANY, in_place=["input"], short_forms=["input, out"])
def cast(input: Tensor, dtype: DType | None = None, *, out: Output) -> None:
    """Converts `input` to `dtype`, by default that of `out`, as `Tensor.to` does.

    Floats round to nearest even. float8_e4m3fn saturates at 448. A float becomes an
    integer by dropping its fraction, and integers wrap.
    """
    out.shape = input.shape
