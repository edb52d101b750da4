import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, Random, allocating, routing
from infini.ops.bench.models import DEEPSEEK_V3, PREFILL, Model

FAMILY = Family.ROUTING


def cases(device: str) -> list[Case]:
    def arguments(model: Model, tokens: int) -> list[Any]:
        return [Random(tokens, model.experts), model.top_k, routing.bias(model)]

    return routing.cases(device, arguments, {DEEPSEEK_V3: [32, PREFILL]})


def reference(
    logits: torch.Tensor, k: int, bias: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = logits.float().sigmoid()
    return routing.choose(scores, scores + bias, k)


def is_right(result: Any, logits: torch.Tensor, k: int, bias: torch.Tensor) -> bool:
    scores = logits.float().sigmoid()
    return routing.is_choice(result, scores, scores + bias, k)


def _ours(logits: torch.Tensor, k: int, bias: torch.Tensor) -> Call:
    return functools.partial(ops.topk_sigmoid, logits, bias, renormalize=True, topk=k)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": functools.partial(routing.vllm_topk, "topk_sigmoid"),
}
