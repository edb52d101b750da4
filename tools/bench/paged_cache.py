"""What the benchmarks of the operators that write a paged cache share.

Their inputs are key, value, key_cache, value_cache, slot_mapping and a scale.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .attention import PAGE
from .case import Batches, Case, Maker, Random, each_batch, sizes_of
from .contenders import Call, vllm
from .models import Model

_MAX_DECODES = 256  # More tokens are of prompts.

# Of a page of keys and one of values, by the model and the cache's item size.
Shapes = Callable[[Model, int], Sequence[Sequence[int]]]


def pages_for(tokens: int, page: int) -> int:
    """A prompt fills its pages, and a decode has one of its own."""
    return tokens if tokens <= _MAX_DECODES else -(-tokens // page)


def slot_mapping(tokens: int, page: int) -> Maker:
    """Pages are shuffled."""
    pages, decodes = pages_for(tokens, page), tokens <= _MAX_DECODES

    def make(device: str, _: torch.dtype) -> torch.Tensor:
        places = torch.randint(page, [pages, 1]) if decodes else torch.arange(page)
        slots = page * torch.randperm(pages)[:, None] + places
        return slots.view(-1)[:tokens].to(device)

    return make


def _case(model: Model, tokens: int, shapes: Shapes, float8: bool) -> Case:
    pages = pages_for(tokens, PAGE)

    def cache(which: int) -> Maker:
        def make(device: str, dtype: torch.dtype) -> torch.Tensor:
            dtype = torch.float8_e4m3fn if float8 else dtype
            shape = shapes(model, dtype.itemsize)[which]
            return torch.zeros(pages, *shape, device=device, dtype=dtype)

        return make

    def scale(device: str, _: torch.dtype) -> torch.Tensor | None:
        return torch.tensor(0.3, device=device) if float8 else None

    heads = Random(tokens, model.kv_heads, model.head_dim)
    return Case(
        f"{model.name}, {tokens} x {model.kv_heads} x {model.head_dim}"
        + (", float8" if float8 else ""),
        [heads, heads, cache(0), cache(1), slot_mapping(tokens, PAGE), scale],
        sizes=sizes_of(tokens),
    )


def cases(
    device: str, shapes: Shapes, batches: Batches, float8: bool = False
) -> list[Case]:
    return [_case(*batch, shapes, float8) for batch in each_batch(device, batches)]


def bytes_moved(
    key: torch.Tensor, value: torch.Tensor, key_cache: torch.Tensor, *others: object
) -> int:
    return 2 * key.numel() * (key.itemsize + key_cache.itemsize)


def stored(
    tokens: torch.Tensor, cache: torch.Tensor, scale: torch.Tensor | None
) -> torch.Tensor:
    return (
        tokens
        if scale is None
        else (tokens.float() / scale).clamp(-448, 448).to(cache.dtype)
    )


def vllm_writer(name: str, *inputs: Any) -> Call:
    key, value, *caches, slots, scale = inputs
    write, kind, raw = getattr(vllm(), name), "auto", caches
    if scale is None:
        scale = torch.ones((), device=key.device)
    else:
        kind, raw = "fp8", [cache.view(torch.uint8) for cache in caches]
    return lambda: (write(key, value, *raw, slots, kind, scale, scale), caches)[1]
