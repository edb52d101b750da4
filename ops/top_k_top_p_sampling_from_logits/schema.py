from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    INTEGERS,
    NUMBERS,
    Operand,
    Output,
    PerCall,
    Tensor,
    operator,
)


@operator(
    dtypes=HALF_AND_SINGLE,
    dtypes_of={
        "top_k": INTEGERS,
        "top_p": NUMBERS,
        "indices": INDEXES,
        "seed": INTEGERS,
        "offset": INTEGERS,
        "out": INDEXES,
    },
)
def top_k_top_p_sampling_from_logits(
    logits: Tensor,
    top_k: Operand,
    top_p: Operand,
    indices: PerCall[Tensor | None] = None,
    filter_apply_order: str = "top_k_first",
    deterministic: bool = True,
    check_nan: bool = False,
    seed: Operand | None = None,
    offset: Operand | None = None,
    *,
    out: Output,
) -> None:
    """Draws a token from each row of `logits`, `[B, V]`, as FlashInfer does.

    A token may be drawn if fewer than `top_k` tokens are likelier, and those have
    less than `top_p` of the probability: of the top k's with "top_k_first", of the
    whole row's with "joint". So ties stay, and so does the likeliest token. A `top_k`
    below 1 is no limit, nor is a `top_p` of NaN. Both are one value, or one for each
    row of `logits`.

    `out` is `[B]` of int32. With `indices`, it has their shape and dtype, and draw `i`
    is from row `indices[i]`. For a row out of range, the CPU raises and a GPU gives 0.

    `seed` and `offset` are one value, or one for each draw. Equal ones repeat the
    draws on the same kind of device, whatever `deterministic` says. With a seed for
    each, a draw does not depend on the batch. As tensors, they are read anew when a
    graph is replayed. With no `seed`, every call and every replay draws anew: for torch
    tensors from their device's generator, so `torch.manual_seed` repeats the draws.

    NaN counts as -inf, and a row with nothing else gives any valid token. `check_nan`
    makes NaN an error, and is refused on a GPU, where it would have to wait.
    """
    out.shape = logits.shape[:1] if indices is None else indices.shape
