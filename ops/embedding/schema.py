from tools.generator.schema import ANY, INDEXES, Output, PerCall, Tensor, operator


@operator(
    dtypes=ANY,
    dtypes_of={"input": INDEXES},
    mutable_with={"weight": "max_norm"},
    short_forms=[
        "input, weight, padding_idx, scale_grad_by_freq, sparse, out",
        "input, weight, out",
    ],
)
def embedding(
    input: PerCall[Tensor],
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    out: Output,
) -> None:
    """Looks up rows of `weight`, as `torch.nn.functional.embedding` does.

    `input` is `[...]` and `weight` is `[n, d]`, which gives `[..., d]`. For an index
    out of range, the CPU raises and a GPU writes zeros.

    With `max_norm`, each row that is looked up and has a larger `norm_type`-norm is
    first scaled down to it, in `weight` itself. The other attributes concern
    gradients, and so change nothing.
    """
    out.shape = (*input.shape, weight.shape[1])
