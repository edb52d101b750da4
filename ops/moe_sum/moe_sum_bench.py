import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    row_cases,
    vllm,
)
from infini.ops.bench.models import PREFILL, QWEN3_30B

FAMILY = Family.ROUTING


def cases(device: str) -> list[Case]:
    k = QWEN3_30B.top_k
    return row_cases(
        device,
        lambda rows, d: [Random(rows, k, d)],
        {QWEN3_30B: [32, PREFILL]},
        note=f", k = {k}",
    )


def reference(input: torch.Tensor) -> torch.Tensor:
    return input.sum(1)


def _vllm(input: torch.Tensor) -> Call:
    moe_sum = vllm().moe_sum

    def call() -> torch.Tensor:
        out = input.new_empty(len(input), input.shape[2])
        moe_sum(input, out)
        return out

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.moe_sum),
    "torch": allocating(reference),
    "vllm": _vllm,
}
