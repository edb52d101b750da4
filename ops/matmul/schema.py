from tools.generator.schema import FLOATS, Output, Tensor, broadcast, operator


@operator(dtypes=FLOATS)
def matmul(input: Tensor, other: Tensor, *, out: Output) -> None:
    """Computes `input @ other`, as `torch.matmul` does.

    The last two dimensions are matrices, and the others broadcast. A vector counts as
    one row of `input` or one column of `other`, which the result then lacks. Both have
    one dtype. A `MatmulConfig` can allow TF32.
    """
    batch = broadcast(input.shape[:-2], other.shape[:-2])
    n = other.shape[-1:] if other.ndim > 1 else ()
    out.shape = (*batch, *input.shape[-2:-1], *n)
