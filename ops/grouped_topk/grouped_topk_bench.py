import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    routing,
    vllm,
)
from infini.ops.bench.models import DEEPSEEK_V3, PREFILL, Model

FAMILY = Family.ROUTING
_SIGMOID = 1


def cases(device: str) -> list[Case]:
    def arguments(model: Model, tokens: int) -> list[Any]:
        logits = Random(tokens, model.experts, dtype=torch.float32)  # As its router's.
        sizes = model.expert_groups, model.top_groups, model.top_k
        return [logits, routing.bias(model), *sizes]

    return routing.cases(device, arguments, {DEEPSEEK_V3: [1, 128, PREFILL]})


def _ranked(
    logits: torch.Tensor, bias: torch.Tensor, groups: int, kept: int, k: int
) -> tuple[torch.Tensor, torch.Tensor, int]:
    scores = logits.sigmoid()
    keys = (scores + bias).view(len(logits), groups, -1)
    dropped = keys.topk(2).values.sum(2).topk(groups - kept, largest=False).indices
    keys = keys.scatter(1, dropped[..., None].expand(-1, -1, keys.shape[2]), -torch.inf)
    return scores, keys.flatten(1), k


def reference(*inputs: Any) -> tuple[torch.Tensor, torch.Tensor]:
    return routing.choose(*_ranked(*inputs))


def is_right(result: Any, *inputs: Any) -> bool:
    return routing.is_choice(result, *_ranked(*inputs))


def _ours(
    logits: torch.Tensor, bias: torch.Tensor, groups: int, kept: int, k: int
) -> Call:
    return functools.partial(
        ops.grouped_topk, logits, bias, groups, kept, k, True, 1.0, _SIGMOID
    )


def _vllm(logits: torch.Tensor, bias: torch.Tensor, *sizes: int) -> Call:
    return functools.partial(
        vllm().grouped_topk, logits, *sizes, True, 1.0, bias, _SIGMOID
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
