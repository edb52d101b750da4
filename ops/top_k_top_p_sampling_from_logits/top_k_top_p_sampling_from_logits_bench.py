import functools

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    sampling,
    vllm,
)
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


is_right = sampling.may_be_drawn
reference = sampling.drawn


def _infiniops(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    sample = ops.top_k_top_p_sampling_from_logits
    return functools.partial(sample, logits, top_k, top_p, seed=1)


def _vllm(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    draw = vllm("v1.sample.ops.topk_topp_sampler").random_sample
    filtered = sampling.vllm_filtered(logits, top_k, top_p)
    return lambda: draw(filtered(), {})


def _flashinfer(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    import flashinfer

    if top_k == logits.shape[1]:  # Its filter by k would only copy the logits.
        return lambda: flashinfer.top_p_sampling_from_probs(
            logits.softmax(1, dtype=torch.float32), top_p, seed=1, offset=0
        )
    return lambda: flashinfer.top_k_top_p_sampling_from_logits(
        logits, top_k, top_p, seed=1, offset=0
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": allocating(reference),
    "vllm_triton": _vllm,
    "flashinfer": _flashinfer,
}
