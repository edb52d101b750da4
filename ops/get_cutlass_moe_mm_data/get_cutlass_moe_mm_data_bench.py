from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, allocating, routing, vllm
from infini.ops.bench.models import PREFILL, QWEN3_30B, Model

FAMILY = Family.ROUTING


def cases(device: str) -> list[Case]:
    def arguments(model: Model, tokens: int) -> list[Any]:
        sizes = model.experts, model.expert_intermediate, model.hidden
        return [routing.chosen_ids(model, tokens), *sizes]

    return routing.cases(device, arguments, {QWEN3_30B: [32, PREFILL]})


def reference(
    ids: torch.Tensor, experts: int, n: int, k: int
) -> tuple[torch.Tensor, ...]:
    owners, pairs = ids.flatten().sort(stable=True)
    every = torch.arange(experts + 1, device=ids.device, dtype=ids.dtype)
    starts = torch.searchsorted(owners, every, out_int32=True)
    counts = starts.diff()

    def sizes(n: int, k: int) -> torch.Tensor:
        both = [counts, torch.full_like(counts, n)]
        both = both[::-1] if ids.numel() <= 64 else both
        return torch.stack([*both, torch.full_like(counts, k)], 1)

    rows = pairs.scatter(0, pairs, torch.arange(len(pairs), device=ids.device))
    tokens = pairs // ids.shape[1]
    return starts, sizes(2 * n, k), sizes(k, n), tokens.int(), rows.int()


def is_right(result: Any, ids: torch.Tensor, experts: int, n: int, k: int) -> bool:
    """An expert's rows may be in any order."""
    starts, _, _, tokens, rows = result
    pairs = torch.arange(ids.numel(), device=ids.device, dtype=ids.dtype)
    return (
        all(map(torch.equal, result[:3], reference(ids, experts, n, k)))
        and torch.equal(rows.sort().values, pairs)
        and torch.equal(tokens[rows], pairs // ids.shape[1])
        and bool(
            (torch.searchsorted(starts, rows, right=True) - 1 == ids.flatten()).all()
        )
    )


def _vllm(ids: torch.Tensor, experts: int, n: int, k: int) -> Call:
    sort = vllm().get_cutlass_moe_mm_data
    shapes = [[experts + 1], [experts, 3], [experts, 3], [ids.numel()], [ids.numel()]]

    def call() -> list[torch.Tensor]:
        outputs = [ids.new_empty(shape) for shape in shapes]
        sort(ids, *outputs, experts, n, k)
        return outputs

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.get_cutlass_moe_mm_data),
    "torch": allocating(reference),
    "vllm": _vllm,
}
