from tools.generator.schema import Mutable, Named, Output, Tensor, operator


@operator(
    dtypes=["float32"],
    in_place=["input"],
    allocated_with={"total": "return_total"},
)
def reverse(
    input: Tensor,
    counter: Mutable,
    step: int = 1,
    negate: bool = False,
    *,
    out: Output,
    size: Output,
    bias: Named[Tensor | None] = None,
    scale: Named[float] = 1.0,
    total: Named[Output | None],
    return_total: Named[bool] = False,
) -> None:
    """Reverses a vector through a workspace, and adds `step` to the 0-d `counter`.

    Each value is multiplied by `scale`, and the 0-d `bias` is added. `total` is their sum.
    """
    out.shape = input.shape
    size.shape = ()
    total.shape = ()
