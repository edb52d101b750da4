import torch

from ops.kernels.norm.norm_testing import refused_epsilons, rms_norm
from ops.kernels.quantization import fused_testing as shared
from tests.harness import N, OperatorTest, Refused, T


def sample(*shape, **others):
    return dict(input=T(*shape), weight=T(shape[-1]), residual=T(*shape)) | others


class TestRmsNormQuant(shared.QuantizingTests, OperatorTest):
    @staticmethod
    def reference(
        input,
        weight=None,
        residual=None,
        epsilon=1e-6,
        zero_centered_weight=False,
        *,
        rounded,
    ):
        if residual is None:
            return rms_norm(input, weight, epsilon, zero_centered_weight)
        total = rounded(input + residual)
        return rms_norm(total, weight, epsilon, zero_centered_weight), total

    samples = (
        *shared.samples(sample),
        sample(N, 896, residual=None, epsilon=0.5, zero_centered_weight=True),
        sample(N, 77, residual=None, weight=None, zero_centered_weight=True),
        sample(N, 2048, residual=None, group_size=256),
        sample(N, 200, weight=T(200, dtype=torch.float32)),
    )
    refused = (
        *shared.refused(sample),
        *refused_epsilons("epsilon", input=T(8)),
        Refused(ValueError, "`input` must have rank 1 or more", input=T()),
        Refused(ValueError, "`weight` must have shape (8,)", **sample(8, weight=T(7))),
        Refused(
            ValueError,
            "`residual` must have shape (2, 8)",
            **sample(2, 8, residual=T(8)),
        ),
        Refused(
            TypeError,
            "`residual` must have dtype float32",
            **sample(8, residual=T(8, dtype=torch.float16)),
        ),
    )
