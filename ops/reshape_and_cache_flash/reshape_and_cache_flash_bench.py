import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, allocating, in_place, paged_cache
from infini.ops.bench.paged_cache import BLOCK, HEAD, HEADS, stored

IN_PLACE = True
bytes_moved = paged_cache.bytes_moved


def cases(device: str) -> list[Case]:
    return paged_cache.cases(lambda _: [(BLOCK, HEADS, HEAD)] * 2, device)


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
    positions = torch.arange(len(slots), device=slots.device, dtype=torch.int32)
    pages = (slots[::BLOCK] // BLOCK).int()
    table = [pages, pages.new_tensor([0, len(pages)]), positions[-1:] % BLOCK + 1]
    return in_place(append_paged_kv_cache, 4)(
        key, value, positions * 0, positions, (key_cache, value_cache), *table
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": allocating(reference),
    "flashinfer": _flashinfer,
}
