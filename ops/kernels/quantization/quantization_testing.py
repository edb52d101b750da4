"""What the tests of the quantizing operators share."""

import torch

from tests.harness import N, Refused, T


def scales(*shape):
    return T(*shape, dtype=torch.float32, between=(0.002, 0.1))


SAMPLES = (
    dict(input=T(N, 4096)),
    dict(input=T(N, 7168), scale=scales(1)),
    dict(input=T(N, 3, 1027), scale=scales(N, 3, 1)),
    dict(input=T(N, 5), scale=scales()),
    dict(input=T(N, 13)),
    dict(input=T(2, 28672)),
    dict(input=T(2, 50257)),
    dict(input=T(77)),
    dict(input=T(N, 0)),
)

REFUSED = (
    Refused(ValueError, "`input` must have rank 1 or more", input=T()),
    Refused(
        ValueError, "`scale` must have shape (5, 1)", input=T(N, 5), scale=scales(5)
    ),
)


def largest(input):
    return torch.nn.functional.pad(input.float().abs(), [0, 1]).amax(-1, keepdim=True)


def for_each_row(scale, input):
    scale = scale.reshape(()) if scale.numel() == 1 else scale
    return scale.expand(*input.shape[:-1], 1).contiguous()
