from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input", "gate"])
def swiglu(input: Tensor, gate: Tensor, *, out: Output) -> None:
    """Computes `input * silu(gate)`, for tensors of one shape and dtype."""
    out.shape = input.shape
