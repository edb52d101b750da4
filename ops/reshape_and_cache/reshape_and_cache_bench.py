import functools

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    allocating,
    in_place,
    paged_cache,
)
from infini.ops.bench.attention import PAGE
from infini.ops.bench.models import LLAMA3_8B, PREFILL, Model
from infini.ops.bench.paged_cache import stored

FAMILY = Family.KV_CACHE
IN_PLACE = True
bytes_moved = paged_cache.bytes_moved


def cases(device: str) -> list[Case]:
    def shapes(model: Model, itemsize: int) -> list[tuple[int, ...]]:
        heads, dim, x = model.kv_heads, model.head_dim, 16 // itemsize
        return [(heads, dim // x, PAGE, x), (heads, dim, PAGE)]

    return paged_cache.cases(device, shapes, {LLAMA3_8B: [32, PREFILL]})


def reference(
    key: torch.Tensor,
    value: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    slots: torch.Tensor,
    scale: torch.Tensor | None,
) -> tuple[torch.Tensor, torch.Tensor]:
    blocks, places = slots // PAGE, slots % PAGE
    key_cache[blocks, :, :, places] = stored(key, key_cache, scale).unflatten(
        2, [-1, key_cache.shape[4]]
    )
    value_cache[blocks, :, :, places] = stored(value, value_cache, scale)
    return key_cache, value_cache


def _infiniops(
    key: torch.Tensor,
    value: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    slots: torch.Tensor,
    scale: torch.Tensor | None,
) -> Call:
    kind = "auto" if scale is None else "fp8"
    return in_place(ops.reshape_and_cache, 2, 3)(
        key, value, key_cache, value_cache, slots, scale, scale, kind
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": allocating(reference),
    "vllm": functools.partial(paged_cache.vllm_writer, "reshape_and_cache"),
}
