from collections.abc import Sequence

from tools.generator.schema import (
    FLOATS,
    INDEXES,
    Mutable,
    Named,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=FLOATS,
    dtypes_of={"positions": INDEXES},
    short_forms=[
        "positions, query, key, cos_sin_cache, head_size, is_neox, rope_dim_offset",
        "positions, query, key, cos_sin_cache, head_size, is_neox",
    ],
)
def rotary_embedding(
    positions: PerCall[Tensor],
    query: Mutable,
    key: Mutable | None,
    cos_sin_cache: Tensor,
    head_size: int,
    is_neox: bool = True,
    rope_dim_offset: int = 0,
    inverse: bool = False,
    *,
    mrope_section: Named[Sequence[int]] = (),
    mrope_interleaved: Named[bool] = False,
) -> None:
    """Rotates pairs of elements in each head of `query` and `key`, as vLLM does.

    `positions` is `[T]` or `[B, S]`. `query` and `key` have one dtype, and after those
    dimensions either `[heads * head_size]` or `[heads, head_size]`. A row of
    `cos_sin_cache`, `[max_position, rot_dim]` of any float dtype, holds the cosines
    and then the sines.

    The `rot_dim` elements from `rope_dim_offset` on are rotated. With `is_neox` their
    first half pairs with their second, else neighbours pair. `inverse` rotates back.
    For a position out of range, the CPU raises and a GPU leaves the token as it is.
    A token gets the same bits in any batch and any layout.

    For M-RoPE, `positions` is `[3, T]` or `[3, B, S]`: time, height and width. Text alone
    may have `[T]`. `mrope_section`, `(t, h, w)`, adds up to `rot_dim / 2`, and says how
    many pairs each axis turns, in that order. With `mrope_interleaved`, height turns
    pairs 1, 4, ... below `3 * h`, width 2, 5, ... below `3 * w`, and time the others.
    """
