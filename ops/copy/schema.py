from tools.generator.schema import ANY, Operand, Output, operator


@operator(dtypes=ANY, in_place=["src"], short_forms=["src, out"])
def copy(src: Operand, non_blocking: bool = False, *, out: Output) -> None:
    """Copies `src` to `out` on the same device: `copy(src, out)` is `out.copy_(src)`.

    `src` broadcasts to the shape of `out`, and converts to its dtype as in `cast`.
    With no `out`, the result is a contiguous copy. No call waits for a GPU, so
    `non_blocking` changes nothing.
    """
    out.shape = src.shape
