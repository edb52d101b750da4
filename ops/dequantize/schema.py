from tools.generator.schema import HALF_AND_SINGLE, DType, Output, Tensor, operator


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={"weight": ["uint8"]},
    short_forms=["weight, out"],
)
def dequantize(weight: Tensor, dtype: DType | None = None, *, out: Output) -> None:
    """Gives the plain `[N, K]` matrix of a result of `pack_weight`, or a stack of them.

    The weights are computed in float32, and rounded once to `dtype`. That is by default
    the dtype of `out`, and else float32.
    """
