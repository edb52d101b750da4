"""What the cases of the sampling operators share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Case, Maker, Random, row_cases
from .models import LLAMA3_8B, QWEN3_30B


def vocabulary_cases(
    device: str, arguments: Callable[[int, int], Sequence[Any]], note: str = ""
) -> list[Case]:
    """Returns the cases of `arguments(rows, vocab)`: one request, and a batch."""
    batches = {LLAMA3_8B: [1], QWEN3_30B: [16 if device == "cpu" else 256]}
    return row_cases(device, arguments, batches, lambda model: model.vocab, note)


def probs(*shape: int) -> Maker:
    """Makes distributions in float32, as engines have them for any model."""
    logits = Random(*shape, std=3, dtype=torch.float32)
    return lambda device, dtype: logits(device, dtype).softmax(-1)


def for_each(rows: int, value: float) -> Maker:
    """Makes a setting for each row, of int32 or float32."""
    kind = torch.int32 if isinstance(value, int) else torch.float32
    return lambda device, dtype: torch.full([rows], value, dtype=kind, device=device)
