from tools.generator.schema import ANY, FLOATS, DType, Output, Tensor, operator


@operator(
    dtypes=FLOATS,
    dtypes_of={"input": ANY},
    in_place=["input"],
    short_forms=["input, dim, out"],
)
def log_softmax(
    input: Tensor, dim: int, dtype: DType | None = None, *, out: Output
) -> None:
    """Computes `input - log(sum(exp(input)))` along `dim`, as `torch.log_softmax` does.

    With a `dtype`, `input` is converted to it first, and may be of integers. As in
    PyTorch, a row of nothing but -inf gives NaN. Along the last dimension, a row
    gets the same bits in any batch and any layout.
    """
    out.shape = input.shape
