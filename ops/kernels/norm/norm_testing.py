"""What the tests of the norms share."""

import torch

from tests.harness import Refused

# Heads and hidden sizes of real models, and widths around each kernel's limits.
WIDTHS = [1, 7, 8, 64, 80, 128, 576, 896, 1153, 2304, 3584, 7168, 16384, 32768, 65544]
WIDTHS += [33, 77, 509, 513, 4099, 24001]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def rms_norm(input, weight=None, eps=1e-6, zero_centered_weight=False):
    scaled = input * torch.rsqrt(input.square().mean(-1, keepdim=True) + eps)
    if weight is None:
        return scaled
    return scaled * (1 + weight if zero_centered_weight else weight)


def refused_epsilons(name, **sample):
    """float32 would make these infinite or zero."""
    return (
        Refused(ValueError, f"`{name}` must fit in float32", **sample, **{name: 1e39}),
        Refused(ValueError, f"`{name}` must not underflow", **sample, **{name: 1e-50}),
    )
