from tools.generator.schema import (
    HALF_AND_SINGLE,
    INDEXES,
    Mutable,
    PerCall,
    Tensor,
    operator,
)


@operator(dtypes=HALF_AND_SINGLE, dtypes_of={"bitmask": ["int32"], "indices": INDEXES})
def apply_token_bitmask_inplace(
    logits: Mutable,
    bitmask: Tensor,
    indices: PerCall[Tensor | None] = None,
    vocab_size: int | None = None,
) -> None:
    """Writes -inf over the logits of the tokens that a grammar forbids, as xgrammar does.

    `logits` is `[B, V]` and `bitmask` is `[B, words]`, and a vector is one row of either.
    Token `t` is allowed if bit `t % 32` of word `t // 32` is set. Logits from `vocab_size`
    on stay as they are. By default it is the most that both tensors hold.

    With `indices`, a vector, only those rows are masked, each by the same row of
    `bitmask`. The two may then differ in their number of rows. An index of -1 is padding.
    For any other out of range, the CPU raises and a GPU skips it.
    """
