from tools.generator.schema import FLOATS, SIGNED, Output, Tensor, operator


@operator(
    dtypes=[*FLOATS, *SIGNED, "uint8"],
    dtypes_of={"indices": ["int64"]},
    short_forms=[
        "input, k, dim, largest, values, indices",
        "input, k, dim, values, indices",
        "input, k, values, indices",
    ],
)
def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    values: Output,
    indices: Output,
) -> None:
    """Finds the `k` largest or smallest elements along `dim`, as `torch.topk` does.

    They come best first, or in any order if not `sorted`. NaN is larger than any number.
    The native kernel gives a tie to the lower index, and the ATen backend to any.
    """
    at = dim + input.ndim if dim < 0 else dim
    chosen = (*input.shape[:at], k, *input.shape[at + 1 :])
    values.shape = indices.shape = chosen if input.ndim > 0 else input.shape
