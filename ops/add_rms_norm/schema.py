from tools.generator.schema import FLOATS, Output, Tensor, operator


@operator(
    dtypes=FLOATS,
    in_place=["input", "residual"],
    short_forms=["input, residual, weight, out, residual_out"],
)
def add_rms_norm(
    input: Tensor,
    residual: Tensor,
    weight: Tensor,
    eps: float | None = None,
    *,
    out: Output,
    residual_out: Output,
) -> None:
    """Computes `residual_out = input + residual`, and its RMS norm as `out`.

    This is `fused_add_rms_norm` out of place. An `eps` of None is 1e-6.
    """
    out.shape = residual_out.shape = input.shape
