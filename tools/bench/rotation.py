"""Copies of a case's inputs, which calls take in turn so that no cache serves them."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from .checking import tensors

MAX_CALLS = 32  # In one graph, and so the most copies that it could use.
_CACHE_SIZES = 3  # What calls move before an input's next turn.
_MAX_BYTES = {"cpu": 2**30, "cuda": 2**33}
_USUAL_CPU_CACHE_BYTES = 2**25


@functools.cache
def cache_bytes(device: str) -> int:
    """Returns the size of the last-level cache."""
    if device == "cuda":
        return int(torch.cuda.get_device_properties(device).L2_cache_size)
    files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    sizes = (int(file.read_text().strip().removesuffix("K")) << 10 for file in files)
    return max(sizes, default=_USUAL_CPU_CACHE_BYTES)


def copy(inputs: Sequence[Any]) -> list[Any]:
    """Returns the same values and strides at new addresses."""
    return [
        x.new_empty_strided(x.shape, x.stride()).copy_(x)
        if isinstance(x, torch.Tensor)
        else x
        for x in inputs
    ]


@dataclasses.dataclass(frozen=True)
class Rotation:
    inputs: list[list[Any]]
    outlasts_cache: bool  # Whether a second round would find the cache cold too.


def rotate(inputs: list[Any], bytes_moved: int, device: str) -> Rotation:
    needed = -(-_CACHE_SIZES * cache_bytes(device) // bytes_moved)
    affordable = _MAX_BYTES[device] // sum(x.nbytes for x in tensors(inputs))
    count = max(1, min(needed, affordable, MAX_CALLS))
    return Rotation(
        [inputs, *(copy(inputs) for _ in range(count - 1))], count == needed
    )
