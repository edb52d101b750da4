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
from infini.ops.bench.models import GPT_OSS_20B, LLAMA3_8B, PREFILL, Model
from infini.ops.bench.paged_cache import stored

FAMILY = Family.KV_CACHE
IN_PLACE = True
bytes_moved = paged_cache.bytes_moved


def cases(device: str) -> list[Case]:
    def shapes(model: Model, _: int) -> list[tuple[int, ...]]:
        return [(PAGE, model.kv_heads, model.head_dim)] * 2

    return [
        *paged_cache.cases(
            device, shapes, {LLAMA3_8B: [32, PREFILL], GPT_OSS_20B: [45]}
        ),
        *paged_cache.cases(device, shapes, {LLAMA3_8B: [32, PREFILL]}, float8=True),
    ]


def reference(
    key: torch.Tensor,
    value: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    slots: torch.Tensor,
    scale: torch.Tensor | None,
) -> tuple[torch.Tensor, torch.Tensor]:
    for tokens, cache in [(key, key_cache), (value, value_cache)]:
        cache.flatten(0, 1)[slots] = stored(tokens, cache, scale)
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
    return in_place(ops.reshape_and_cache_flash, 6, 7)(
        key, value, slots, scale, scale, kind, key_cache, value_cache
    )


def _flashinfer(
    key: torch.Tensor,
    value: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    slots: torch.Tensor,
    scale: torch.Tensor | None,
) -> Call:
    from flashinfer.page import append_paged_kv_cache

    if scale is not None:
        raise NotImplementedError("it does not quantize")
    # Each token is a sequence, of one page.
    tokens = torch.arange(len(slots) + 1, device=slots.device, dtype=torch.int32)
    pages, places = (slots // PAGE).int(), (slots % PAGE).int()
    return in_place(append_paged_kv_cache, 4)(
        key,
        value,
        tokens[:-1],
        places,
        (key_cache, value_cache),
        pages,
        tokens,
        places + 1,
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": allocating(reference),
    "vllm": functools.partial(paged_cache.vllm_writer, "reshape_and_cache_flash"),
    "flashinfer": _flashinfer,
}
