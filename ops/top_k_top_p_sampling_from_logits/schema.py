from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    INTEGERS,
    NUMBERS,
    Named,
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
        "temperature": NUMBERS,
        "min_p": NUMBERS,
        "logprobs": ["float32"],
        "logprob_token_ids": INDEXES,
    },
    allocated_with={
        "logprobs": "return_logprobs",
        "logprob_token_ids": "return_logprobs",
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
    temperature: Named[PerCall[Operand | None]] = None,
    min_p: Named[PerCall[Operand | None]] = None,
    return_logprobs: Named[bool] = False,
    num_logprobs: Named[int] = 0,
    logprobs: Named[Output | None],
    logprob_token_ids: Named[Output | None],
) -> None:
    """Draws a token from each row of `logits`, `[B, V]`, as FlashInfer does.

    A token may be drawn if fewer than `top_k` tokens are likelier, and those have
    less than `top_p` of the probability: of the top k's with "top_k_first", of the
    whole row's with "joint". So ties stay, and so does the likeliest token. A `top_k`
    below 1 is no limit, nor is a `top_p` of NaN. Both are one value, or one for each
    row of `logits`.

    Two more such settings come first, as in vLLM. The logits are divided by
    `temperature`, and one of 0 takes the first likeliest token. `min_p`, from 0 to 1,
    drops the tokens with less than that share of the likeliest one's probability. Other
    values are refused, except in a GPU's tensor: there a negative one or NaN counts as
    0, and a `min_p` above 1 as 1.

    `out` is `[B]` of int32. With `indices`, it has their shape and dtype, and draw `i`
    is from row `indices[i]`. For a row out of range, the CPU raises and a GPU gives 0.

    `return_logprobs` adds `logprobs` and `logprob_token_ids`, `[draws, 1 + num_logprobs]`.
    They have the drawn token and then the likeliest, up to 1024, with ties in the order
    of their ids. The log-probabilities are those of `logits` as given, with no
    temperature and no filter.

    `seed` and `offset` are one value, or one for each draw. Equal ones repeat the
    draws on the same kind of device, whatever `deterministic` says. With a seed for
    each, a draw does not depend on the batch. As tensors, they are read anew when a
    graph is replayed. With no `seed`, every call and every replay draws anew: for torch
    tensors from their device's generator, so `torch.manual_seed` repeats the draws.

    NaN counts as -inf, and a row with nothing else gives any valid token. `check_nan`
    makes NaN an error, and is refused on a GPU, where it would have to wait.
    """
    draws = logits.shape[:1] if indices is None else indices.shape
    out.shape = draws
    logprobs.shape = logprob_token_ids.shape = (*draws, 1 + num_logprobs)
