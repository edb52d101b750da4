from tools.generator.schema import Output, Tensor, operator


@operator(dtypes=["bfloat16"], dtypes_of={"out": ["int8"], "scale": ["float32"]})
def composed_rows(
    input: Tensor,
    residual: Tensor,
    weight: Tensor,
    *,
    out: Output,
    scale: Output,
    residual_out: Output,
) -> None:
    """Adds `residual`, applies the RMS norm, and quantizes each row to int8."""
