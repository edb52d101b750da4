"""References and tests that the activations share."""

import math

import torch

from tests.harness import N, Refused, T
from tests.harness.compare import compute_dtype

# Of real models, and around a vector's size.
GATED_SAMPLES = (
    *(dict(input=T(N, 2 * d)) for d in (4864, 1, 7, 1408, 1537, 14336)),
    dict(input=T(2, 24, 80)),
    dict(input=T(6)),
    dict(input=T(3, 0)),
)
GATED_REFUSED = (
    Refused(ValueError, "`input` must have rank 1 or more", input=T()),
    Refused(
        ValueError, "must have an even last dimension, got shape (2, 7)", input=T(2, 7)
    ),
)
WRONG_APPROXIMATE = Refused(
    ValueError, 'one of "none", "tanh"; got "erf"', input=T(4), approximate="erf"
)


def _tanh_argument(x):
    return math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)


def gelu(input, approximate="none"):
    """As torch's, in forms that do not cancel for a negative input."""
    if approximate == "tanh":
        return input * torch.sigmoid(2 * _tanh_argument(input))
    return 0.5 * input * torch.erfc(-input / math.sqrt(2))


def gelu_magnitude(input, approximate="none"):
    """Far out, one rounding of the exponent changes the result by this factor."""
    tail = input.clamp(max=0)
    exponent = -2 * _tanh_argument(tail) if approximate == "tanh" else tail**2 / 2
    return gelu(input, approximate).abs() * (
        1 + exponent.clamp(max=1000) / 2
    ) + 1e-30 * (input < -9)


def swigluoai(input, alpha=1.702, limit=7.0):
    gate, up = input[..., ::2].clamp(max=limit), input[..., 1::2].clamp(-limit, limit)
    return gate * torch.sigmoid(alpha * gate) * (up + 1)


def swigluoai_magnitude(input, alpha=1.702, limit=7.0):
    """The exponent is rounded, and `up + 1` may cancel."""
    gate, up = input[..., ::2].clamp(max=limit), input[..., 1::2].clamp(-limit, limit)
    exponent = (-alpha * gate).clamp(0, 1000)
    size = (gate * torch.sigmoid(alpha * gate)).abs() * (up.abs() + 1)
    return size * (1 + exponent / 2) + 1e-28 * (exponent > 80)


def check_every_float16(op, dtype, gated=False, **attributes):
    gate = torch.arange(-(2**15), 2**15).short().view(torch.float16).to(dtype)
    input = torch.cat([gate, torch.ones_like(gate)]) if gated else gate
    op.check(
        dict(input=input, **attributes),
        float_dtype=torch.float64 if attributes else compute_dtype(dtype),
    )
