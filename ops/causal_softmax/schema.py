from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(dtypes=FLOATS, in_place=["input"])
def causal_softmax(input: Tensor, *, out: Output) -> None:
    """Computes the softmax of each row of `[..., S, L]` under a causal mask.

    Row `i` keeps columns 0 to `L - S + i`. The others may hold anything, and become 0.
    """
    out.shape = input.shape
