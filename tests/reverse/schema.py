from tools.generator.schema import Mutable, Output, Tensor, operator


@operator(dtypes=["float32"], in_place=["input"])
def reverse(
    input: Tensor,
    counter: Mutable,
    step: int = 1,
    negate: bool = False,
    *,
    out: Output,
    size: Output,
) -> None:
    """Reverses a vector through a workspace, and adds `step` to the 0-d `counter`."""
