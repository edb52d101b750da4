from tools.generator.schema import FLOATS, Output, PerCall, Tensor, broadcast, operator


@operator(dtypes=FLOATS, in_place=["c"], short_forms=["a, b, y"])
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: PerCall[float | None] = None,
    beta: PerCall[float | None] = None,
    trans_a: int | None = None,
    trans_b: int | None = None,
    *,
    y: Output,
) -> None:
    """Computes `alpha * op(a) @ op(b) + beta * c`, as ONNX's Gemm does.

    `a` and `b` are matrices, or batches of them that broadcast. `op` transposes where
    `trans_a` or `trans_b` is not 0. `c` broadcasts to the result, and all have one
    dtype. `alpha` and `beta` are 1 by default; a term whose factor is 0 is not read.
    A `MatmulConfig` can allow TF32.

    `gemm(a, b, y)` overwrites its third argument with the product. To add a matrix,
    name it: `gemm(a, b, c=c)`.
    """
    m = a.shape[-1] if trans_a else a.shape[-2]
    n = b.shape[-2] if trans_b else b.shape[-1]
    y.shape = (*broadcast(a.shape[:-2], b.shape[:-2]), m, n)
