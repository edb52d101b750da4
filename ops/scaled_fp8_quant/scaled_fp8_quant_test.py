import torch

from ops.kernels.quantization import quantization_testing as shared
from tests.harness import N, OperatorTest, Refused, T

_BOUND = T(1, dtype=torch.float32, between=(7, 8))


class TestScaledFp8Quant(OperatorTest):
    is_exact = True
    samples = (*shared.SAMPLES, dict(input=T(N, 100), scale_ub=_BOUND))
    refused = (
        *shared.REFUSED,
        Refused(ValueError, "must be one value", input=T(4), scale_ub=shared.scales(2)),
        Refused(
            ValueError, "with no `scale`", input=T(4), scale=_BOUND, scale_ub=_BOUND
        ),
    )

    @staticmethod
    def reference(input, scale=None, scale_ub=None):
        if scale is None:
            largest = shared.largest(input)
            largest = largest if scale_ub is None else largest.minimum(scale_ub)
            scale = (largest / 448).clamp(min=1 / (448 * 512))
        scale = shared.for_each_row(scale, input)
        return (input.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale
