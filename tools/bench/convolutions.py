"""What the benchmarks of the convolutions share."""

import math
from collections.abc import Callable
from typing import Any

import torch

from .case import Case, Random, sizes_of
from .models import Convolution

SLACK = 8  # cuDNN may use Winograd's method, or an FFT.


def case(layer: Convolution, batch: int) -> Case:
    """Returns the case of `(input, weight, bias, stride, padding)`."""
    weight = (layer.out_channels, layer.in_channels, *[layer.filter] * len(layer.size))
    outputs = math.prod(
        (size + 2 * layer.padding - layer.filter) // layer.stride + 1
        for size in layer.size
    )
    return Case(
        f"{layer.name}, batch {batch}",
        [
            Random(batch, layer.in_channels, *layer.size),
            Random(*weight),
            Random(layer.out_channels),
            layer.stride,
            layer.padding,
        ],
        flops=2 * batch * outputs * math.prod(weight),
        sizes=sizes_of(batch),
    )


def without_tf32(convolve: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    """Returns torch's function, in which cuDNN would otherwise use TF32."""

    def call(*inputs: Any) -> torch.Tensor:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return convolve(*inputs)

    return call
