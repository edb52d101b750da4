from tools.generator.schema import HALF_AND_SINGLE, Output, Tensor, operator


@operator(dtypes=HALF_AND_SINGLE, in_place=["x", "z"])
def rms_norm_gated(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    z: Tensor | None = None,
    eps: float = 1e-6,
    group_size: int | None = None,
    norm_before_gate: bool = True,
    activation: str = "silu",
    *,
    out: Output,
) -> None:
    """Computes the gated and grouped RMS norm of Mamba-2 and Qwen3-Next, as vLLM does.

    `x` is `[..., d]`, and `z` and `out` have its shape and dtype. `weight` and `bias` are
    `[d]`, of any of the dtypes. `norm(x)` divides each `group_size` neighbours, by default
    the whole row, by `sqrt(mean(x**2) + eps)`, and then applies `weight` and `bias`.

    `out` is `norm(x) * activation(z)` with `norm_before_gate`, as in Qwen3-Next, and else
    `norm(x * activation(z))`, as in Mamba-2. With no `z` it is `norm(x)`. The activation
    is "silu", which may be spelled "swish", or "sigmoid".
    The native kernel gives a row the same bits in any batch and any layout.
    """
    out.shape = x.shape
