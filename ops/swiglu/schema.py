from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input", "gate"], deprecated="silu_and_mul")
def swiglu(input: Tensor, gate: Tensor, *, out: Output) -> None:
    """Computes `input * silu(gate)`, for tensors of one shape and dtype."""
