"""The angles by which rotary embedding turns each position."""

import math
from collections.abc import Callable
from typing import Any

import torch

from examples.llama.checkpoint import Shape


def _llama3(frequencies: torch.Tensor, rope: dict[str, Any]) -> torch.Tensor:
    """Slows the long waves, leaves the short ones, and blends those between."""
    turns = rope["original_max_position_embeddings"] * frequencies / (2 * math.pi)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    blend = ((turns - low) / max(high - low, 1e-30)).clamp(0, 1)
    return torch.lerp(frequencies / rope["factor"], frequencies, blend)


_SCALINGS: dict[str, Callable[[torch.Tensor, dict[str, Any]], torch.Tensor]] = {
    "default": lambda frequencies, rope: frequencies,
    "linear": lambda frequencies, rope: frequencies / rope["factor"],
    "llama3": _llama3,
}


def rotary_table(shape: Shape, positions: int) -> torch.Tensor:
    """Returns the cosines and then the sines for each position."""
    kind = shape.rope.get("rope_type", "default")
    if kind not in _SCALINGS:
        raise ValueError(f"`rope_type` must be one of {list(_SCALINGS)}, got {kind}")
    steps = torch.arange(0, shape.head_size, 2) / shape.head_size
    frequencies = _SCALINGS[kind](1 / shape.rope["rope_theta"] ** steps, shape.rope)
    angles = torch.arange(positions)[:, None] * frequencies
    return torch.cat([angles.cos(), angles.sin()], dim=1)
