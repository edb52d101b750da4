import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, Random, allocating, routing
from infini.ops.bench.models import GPT_OSS_20B, PREFILL, QWEN3_30B

FAMILY = Family.ROUTING


def cases(device: str) -> list[Case]:
    return routing.cases(
        device,
        lambda model, tokens: [Random(tokens, model.experts), model.top_k],
        {QWEN3_30B: [1, PREFILL], GPT_OSS_20B: [45]},
    )


def reference(logits: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    weights, ids = logits.softmax(1, dtype=torch.float32).topk(k)
    return weights / weights.sum(1, keepdim=True), ids.int()


def is_right(result: Any, logits: torch.Tensor, k: int) -> bool:
    scores = logits.softmax(1, dtype=torch.float32)
    return routing.is_choice(result, scores, scores, k)


def _ours(logits: torch.Tensor, k: int) -> Call:
    return functools.partial(ops.topk_softmax, logits, renormalize=True, topk=k)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": functools.partial(routing.vllm_topk, "topk_softmax"),
}
