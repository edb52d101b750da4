"""What the benchmarks of routing and sorting tokens share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Batches, Case, Maker, each_batch, sizes_of
from .contenders import Call, vllm
from .models import Model

# float32's rounding decides a near tie between groups, in about one row of 10^5.
_LEAST_RIGHT_ROWS = 0.999


def bias(model: Model) -> Maker:
    return lambda device, _: torch.rand(model.experts, device=device) / 10


def chosen_ids(model: Model, tokens: int) -> Maker:
    def make(device: str, _: torch.dtype) -> torch.Tensor:
        scores = torch.rand(tokens, model.experts, device=device)
        return scores.topk(model.top_k).indices.int()

    return make


def cases(
    device: str, arguments: Callable[[Model, int], Sequence[Any]], batches: Batches
) -> list[Case]:
    """Returns the cases of `arguments(model, tokens)`."""
    return [
        Case(
            f"{model.name}, {tokens} x {model.top_k} of {model.experts}",
            arguments(model, tokens),
            sizes=sizes_of(tokens),
        )
        for model, tokens in each_batch(device, batches)
    ]


def choose(
    scores: torch.Tensor, keys: torch.Tensor, k: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the renormalized scores and the ids of the experts with the best keys."""
    ids = keys.topk(k).indices
    weights = scores.gather(1, ids)
    return weights / weights.sum(1, keepdim=True), ids.int()


def is_choice(result: Any, scores: torch.Tensor, keys: torch.Tensor, k: int) -> bool:
    """Whether `result` is what `choose` returns, but for ties and the experts' order."""
    weights, ids = result[0], result[1].long()
    if ids.shape != (len(keys), k) or ids.min() < 0 or ids.max() >= keys.shape[1]:
        return False
    chosen = scores.gather(1, ids)
    best = keys.gather(1, ids).sort(descending=True).values
    are_best = torch.isclose(best, keys.topk(k).values, rtol=1e-4).all(1)
    return bool(
        ids.sort().values.diff().all()
        and torch.allclose(weights, chosen / chosen.sum(1, keepdim=True), rtol=1e-3)
        and are_best.float().mean() >= _LEAST_RIGHT_ROWS
    )


def vllm_topk(name: str, logits: torch.Tensor, k: int, *bias: torch.Tensor) -> Call:
    topk = getattr(vllm(), name)

    def call() -> list[torch.Tensor]:
        dtypes = (torch.float32, torch.int32, torch.int32)
        outputs = [logits.new_empty(len(logits), k, dtype=dtype) for dtype in dtypes]
        topk(*outputs, logits, True, *bias)
        return outputs

    return call


def vllm_align(ids: torch.Tensor, experts: int, block: int) -> tuple[torch.Tensor, ...]:
    """Returns what `moe_align_block_size` does, by vLLM's kernel."""
    slots = min(ids.numel() + experts * (block - 1), ids.numel() * block)
    outputs = ids.new_empty(slots), ids.new_empty(-(-slots // block)), ids.new_empty(1)
    vllm().moe_align_block_size(ids, experts, block, *outputs)
    return outputs
