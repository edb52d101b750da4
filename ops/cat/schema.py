from tools.generator.schema import ANY, CastOutput, Tensor, concatenated, operator


@operator(dtypes=ANY, short_forms=["tensors, out"])
def cat(tensors: list[Tensor], dim: int = 0, *, out: CastOutput) -> None:
    """Joins `tensors` along `dim`, as `torch.cat` does.

    Their other dimensions must match, but one of shape `(0,)` goes with any. Their
    dtypes promote by PyTorch's rules.
    """
    out.shape = concatenated(tensors, dim)
