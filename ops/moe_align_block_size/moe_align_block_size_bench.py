import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, allocating, routing
from infini.ops.bench.models import DEEPSEEK_V3, PREFILL, QWEN3_30B

FAMILY = Family.ROUTING
_BLOCK = 16


def cases(device: str) -> list[Case]:
    return routing.cases(
        device,
        lambda model, tokens: [routing.chosen_ids(model, tokens), model.experts],
        {QWEN3_30B: [1, PREFILL], DEEPSEEK_V3: [128]},
    )


def reference(ids: torch.Tensor, experts: int) -> tuple[torch.Tensor, ...]:
    count, device = ids.numel(), ids.device
    owners, pairs = ids.flatten().long().sort(stable=True)
    starts = torch.searchsorted(owners, torch.arange(experts + 1, device=device))
    padded = (starts.diff() + _BLOCK - 1) // _BLOCK * _BLOCK
    ends = padded.cumsum(0)
    slots = torch.arange(count, device=device) + (ends - padded - starts[:-1])[owners]
    placed = pairs.new_full([count + experts * (_BLOCK - 1)], count)
    blocks = torch.arange(0, len(placed), _BLOCK, device=device)
    blocks = torch.searchsorted(ends, blocks, right=True)
    outputs = (
        placed.scatter(0, slots, pairs),
        blocks.where(blocks < experts, -1),
        ends[-1:],
    )
    return tuple(output.int() for output in outputs)


def is_right(result: Any, ids: torch.Tensor, experts: int) -> bool:
    """An expert's pairs may be in any order, and unused slots may hold anything."""
    pairs, owners, used = result
    if not torch.equal(used, reference(ids, experts)[2]):
        return False
    pairs = pairs[: int(used)]
    owners = owners.repeat_interleave(_BLOCK)[: int(used)]
    is_real = pairs != ids.numel()
    pairs, order = pairs[is_real].sort()
    every = torch.arange(ids.numel(), device=ids.device, dtype=pairs.dtype)
    return torch.equal(pairs, every) and torch.equal(
        owners[is_real][order], ids.flatten()
    )


def _ours(ids: torch.Tensor, experts: int) -> Call:
    return functools.partial(ops.moe_align_block_size, ids, None, experts, _BLOCK)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": allocating(functools.partial(routing.vllm_align, block=_BLOCK)),
}
