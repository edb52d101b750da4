"""The plain formula for the cases of `attention`."""

import math
from collections.abc import Iterator
from typing import Any

import torch

from . import scaled_latents
from .attention import DESCALE, Inputs, Layout

_QUERIES = 1024  # At a time, which bounds the memory of their scores.


def _dense(inputs: Inputs, cache: torch.Tensor) -> Iterator[torch.Tensor]:
    if inputs.batch.layout == Layout.PACKED:
        return iter(torch.split(cache, list(inputs.batch.keys)))
    return (
        cache[pages[: -(-length // cache.shape[1])]].flatten(0, 1)[:length]
        for pages, length in zip(inputs.table, inputs.batch.keys, strict=True)
    )


def sequences(inputs: Inputs) -> Iterator[tuple[torch.Tensor, ...]]:
    """Yields each one's q, k and v, as `[heads, length, dim]`, with no quantization.

    With sparse keys, each query token is a sequence.
    """
    if inputs.batch.layout == Layout.SPARSE:
        for q, slots in zip(inputs.q, inputs.table, strict=True):
            k = scaled_latents.dequantized(inputs.k.flatten(0, 1)[slots]).transpose(
                0, 1
            )
            yield q[:, None], k, k[..., : inputs.batch.v_dim]
        return
    queries = torch.split(inputs.q, list(inputs.batch.queries))
    keys, values = _dense(inputs, inputs.k), _dense(inputs, inputs.v)
    for sequence in zip(queries, keys, values, strict=True):
        yield tuple(
            (x.float() * DESCALE if inputs.is_float8 else x).transpose(0, 1)
            for x in sequence
        )


def mask(queries: int, keys: int, window: int, device: torch.device) -> torch.Tensor:
    """Returns what each query sees. The last query is the last key's."""
    every = torch.ones(queries, keys, dtype=torch.bool, device=device)
    causal = every.tril(keys - queries)
    return causal.triu(keys - queries - window + 1) if window else causal


def _attend(
    inputs: Inputs, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
) -> torch.Tensor:
    parts, end = [], k.shape[1] - q.shape[1]
    for part in torch.split(q, _QUERIES, 1):
        heads, queries, dim = part.shape
        end += queries
        grouped = part.reshape(len(k), -1, dim) @ k[:, :end].mT / math.sqrt(dim)
        scores = grouped.view(heads, queries, end)
        scores.masked_fill_(
            ~mask(queries, end, inputs.batch.window, q.device), -math.inf
        )
        out = (grouped.softmax(-1) @ v[:, :end]).view(heads, queries, -1)
        if inputs.sinks is not None:
            out *= (scores.logsumexp(-1) - inputs.sinks[:, None]).sigmoid()[..., None]
        parts.append(out)
    return torch.cat(parts, 1).transpose(0, 1)


def reference(*arguments: Any) -> torch.Tensor:
    inputs = Inputs.of(*arguments)
    return torch.cat([_attend(inputs, *sequence) for sequence in sequences(inputs)])
