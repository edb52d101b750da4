"""What the benchmarks of the convolutions share."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Case, Measure, Random


def layer(
    label: str, input: Sequence[int], weight: Sequence[int], stride: int, padding: int
) -> Case:
    """Returns the case of `(input, weight, bias, stride, padding)`."""
    sizes = zip(input[2:], weight[2:], strict=True)
    outputs = math.prod(
        (size + 2 * padding - taps) // stride + 1 for size, taps in sizes
    )
    return Case(
        f"{label}, batch {input[0]}",
        [Random(*input), Random(*weight), Random(weight[0]), stride, padding],
        Measure.ARITHMETIC,
        flops=2 * input[0] * outputs * math.prod(weight),
    )


def in_full(convolve: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """Returns torch's function without TF32, which cuDNN uses unless told not to."""

    @functools.wraps(convolve)
    def call(*inputs: Any) -> torch.Tensor:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return convolve(*inputs)

    return call


def is_right(
    convolve: Callable[..., torch.Tensor],
    result: torch.Tensor,
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    *attributes: int,
) -> bool:
    """Compares with float64, since a sum of n terms is off by sqrt(n) epsilons."""
    exact = convolve(input.double(), weight.double(), bias.double(), *attributes)
    summing = math.sqrt(weight[0].numel()) * torch.finfo(torch.float32).eps
    tolerance = max(summing, torch.finfo(result.dtype).eps)
    return bool((result - exact).abs().max() <= tolerance * exact.abs().max())
