import math

import torch

from ops.kernels.activation import activation_testing as activations
from ops.kernels.quantization import fused_testing as shared
from ops.kernels.quantization.quantization_testing import scales
from tests.harness import N, OperatorTest, Refused, T


def sample(*shape, **others):
    return dict(input=T(*shape[:-1], 2 * shape[-1])) | others


def activated(
    gelu, swigluoai, input, activation="silu", swiglu_alpha=1.702, swiglu_limit=7.0
):
    if activation == "swigluoai":
        return swigluoai(input, swiglu_alpha, swiglu_limit)
    gate, up = input.tensor_split(2, dim=-1)
    if activation == "silu":
        return torch.nn.functional.silu(gate) * up
    return gelu(gate, "tanh" if activation == "gelu_tanh" else "none") * up


class TestActAndMulQuant(shared.QuantizingTests, OperatorTest):
    @staticmethod
    def reference(**arguments):
        return activated(activations.gelu, activations.swigluoai, **arguments)

    @staticmethod
    def magnitude(**arguments):
        magnitudes = activations.gelu_magnitude, activations.swigluoai_magnitude
        return activated(*magnitudes, **arguments)

    samples = (
        *shared.samples(sample),
        sample(N, 231, activation="gelu", group_size=77),
        sample(N, 231, activation="gelu_tanh", quant_dtype=torch.int8),
        sample(N, 2880, activation="swigluoai", group_size=64),
        sample(N, 77, activation="swigluoai", swiglu_alpha=1.0, swiglu_limit=2.0),
        sample(N, 3, activation="swigluoai"),
        sample(N, 2880, activation="swigluoai"),
        sample(N, 14336, activation="gelu_tanh"),
        sample(N, 8192, scale=scales(N, 1), activation="gelu"),
    )
    refused = (
        *shared.refused(sample),
        *activations.GATED_REFUSED,
        Refused(ValueError, "`activation` must be one of", input=T(8), activation=""),
        Refused(
            ValueError,
            "`swiglu_alpha` must be",
            input=T(8),
            activation="swigluoai",
            swiglu_alpha=math.inf,
        ),
        Refused(ValueError, "need the `activation`", input=T(8), swiglu_limit=7.0),
    )
