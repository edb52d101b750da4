"""What the benchmarks of recurrent layers share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Case, Maker, Random
from .models import PREFILL, Recurrence

CHUNK = 64  # Of the peers' prefills.
Arguments = Callable[[Recurrence, int], Sequence[Any]]


def _cases(
    model: Recurrence, arguments: Arguments, counts: Sequence[int], label: str
) -> list[Case]:
    return [
        Case(
            f"{model.name}, {label.format(n)}", arguments(model, n), takes_float32=False
        )
        for n in counts
    ]


def decodes(device: str, model: Recurrence, arguments: Arguments) -> list[Case]:
    """Returns the cases of `arguments(model, sequences)`."""
    return _cases(model, arguments, (1, 16 if device == "cpu" else 128), "{} x 1")


def prefills(device: str, model: Recurrence, arguments: Arguments) -> list[Case]:
    """Returns the cases of `arguments(model, tokens)`."""
    return _cases(
        model, arguments, (512,) if device == "cpu" else (512, PREFILL), "1 x {}"
    )


def pool(sequences: int, *shape: int) -> Random:
    """Returns states in float32. Slot 0 is vLLM's padding."""
    return Random(sequences + 1, *shape, std=0.1, dtype=torch.float32)


def slots(sequences: int) -> Maker:
    return lambda device, _: torch.randperm(sequences, device=device).int() + 1


def _rates(*shape: int) -> Maker:
    """Returns the logarithms of decays."""
    return lambda device, _: -torch.rand(shape, device=device)


def delta_operands(model: Recurrence, tokens: int) -> list[object]:
    """Returns q, k, v, g and beta."""
    keys, gates = (
        Random(1, tokens, model.key_heads, model.key_size),
        (1, tokens, model.heads),
    )
    return [
        keys,
        keys,
        Random(*gates, model.value_size),
        _rates(*gates),
        lambda device, dtype: torch.rand(gates, device=device).to(dtype),
    ]


def mamba_operands(model: Recurrence, tokens: int) -> list[object]:
    """Returns x, dt, A, B, C and D."""
    keys = Random(tokens, model.key_heads, model.key_size)
    x, dt = Random(tokens, model.heads, model.value_size), Random(tokens, model.heads)
    return [x, dt, _rates(model.heads), keys, keys, Random(model.heads)]


def starts(like: torch.Tensor, total: int, length: int) -> torch.Tensor:
    return torch.arange(0, total + 1, length, device=like.device, dtype=torch.int32)


def per_head(keys: torch.Tensor, heads: int) -> torch.Tensor:
    return keys.float().repeat_interleave(heads // keys.shape[-2], -2)


def unit(keys: torch.Tensor) -> torch.Tensor:
    return keys * (keys.square().sum(-1, True) + 1e-6).rsqrt()


def in_chunks(*tensors: torch.Tensor) -> list[torch.Tensor]:
    """Returns each `[tokens, heads, ...]` as `[chunks, heads, CHUNK, ...]`."""
    return [t.float().unflatten(0, (-1, CHUNK)).transpose(1, 2) for t in tensors]


def decays_within(logs: torch.Tensor) -> torch.Tensor:
    """Returns the decay from each token of a chunk to each later one, of summed logs."""
    return (logs[..., None] - logs[..., None, :]).tril().exp().tril()
