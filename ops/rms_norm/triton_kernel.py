import triton
import triton.language as tl
from triton.language.extra import libdevice

from platforms.triton.views import in_row, indexes, read, write


@triton.jit
def _row_sums(terms: tl.tensor) -> tl.tensor:
    """Adds neighbours in pairs. The order of one tl.sum would follow the layout."""
    rows: tl.constexpr = terms.shape[0]
    for _ in tl.static_range(16):
        if terms.shape[1] > 1:
            terms = tl.sum(tl.reshape(terms, (rows, terms.shape[1] // 2, 2)), 2)
    return terms


@triton.jit
def rms_norm(
    out: tl.tuple,
    input: tl.tuple,
    weight: "tl.tuple | None",
    sizes: tl.tuple,
    count: tl.tensor,
    eps: tl.tensor,
    step: int,
    is_zero_centered: int,
    ROWS: tl.constexpr = 1,
) -> None:
    """Each program has `ROWS` rows, and takes `step` of their columns at a time."""
    row, has_row = indexes(count, ROWS)
    row, has_row = row[:, None], has_row[:, None]
    width = sizes[0]

    squares = tl.zeros((ROWS, step), eps.dtype)
    for start in range(0, width, step):
        column = start + tl.arange(0, step)[None, :]
        exists = has_row & (column < width)
        x = read(input, in_row(row, column, sizes), exists, eps.dtype)
        squares += x * x
    scale = libdevice.rsqrt(_row_sums(squares) / width + eps)

    for start in range(0, width, step):
        column = start + tl.arange(0, step)[None, :]
        place, exists = in_row(row, column, sizes), has_row & (column < width)
        y = read(input, place, exists, eps.dtype) * scale
        if weight is not None:
            w = read(weight, place, exists, eps.dtype)
            if is_zero_centered:
                w += 1
            y *= w
        write(out, place, exists, y)
