import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, Random, allocating, vllm
from infini.ops.bench.models import GEMMA3_12B, LLAMA3_8B, QWEN3_30B, Model

FAMILY = Family.SAMPLING


def _case(model: Model, rows: int, top_k: int = 0) -> Case:
    return Case(
        f"{model.name}, {rows} x {model.vocab}, {f'k {top_k}, ' if top_k else ''}p 0.9",
        [Random(rows, model.vocab, std=3), top_k or model.vocab, 0.9],
    )


def cases(device: str) -> list[Case]:
    many = 2 if device == "cpu" else 64  # With no k, torch sorts each row.
    return [_case(GEMMA3_12B, 1, 64), _case(QWEN3_30B, 64, 20), _case(LLAMA3_8B, many)]


def is_right(
    tokens: torch.Tensor, logits: torch.Tensor, top_k: int, top_p: float
) -> bool:
    """Whether each token may be drawn. The operator's test checks how often."""
    x = logits.float()
    likelier = x > x.gather(1, tokens.long()[:, None])
    top = x.masked_fill(x < x.topk(top_k).values[:, -1:], -torch.inf).softmax(1)
    return bool(
        ((likelier.sum(1) < top_k) & ((top * likelier).sum(1) < top_p + 0.02)).all()
    )


def reference(logits: torch.Tensor, top_k: int, top_p: float) -> torch.Tensor:
    top, tokens = logits.topk(top_k)
    probabilities = top.float().softmax(1)
    probabilities *= probabilities.cumsum(1) - probabilities < top_p
    race = probabilities / torch.empty_like(probabilities).exponential_()
    return tokens.gather(1, race.argmax(1, keepdim=True)).view(-1)


def _infiniops(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    sample = ops.top_k_top_p_sampling_from_logits
    return functools.partial(sample, logits, top_k, top_p, seed=1)


def _vllm(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    """Its own sampler, which works in place on a copy in float32."""
    sampler = vllm("v1.sample.ops.topk_topp_sampler")
    rows, vocab = logits.shape
    k = logits.new_full([rows], top_k, dtype=torch.int32) if top_k < vocab else None
    p = logits.new_full([rows], top_p, dtype=torch.float32)

    def call() -> Any:
        kept = sampler.apply_top_k_top_p(logits.to(torch.float32, copy=True), k, p)
        return sampler.random_sample(kept.softmax(1), {})

    return call


def _flashinfer(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    from flashinfer.sampling import top_k_top_p_sampling_from_logits

    return lambda: top_k_top_p_sampling_from_logits(
        logits, top_k, top_p, seed=1, offset=0
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": allocating(reference),
    "vllm_triton": _vllm,
    "flashinfer": _flashinfer,
}
