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
)
from infini.ops.bench.models import LLAMA3_8B, PREFILL, QWEN3_30B, Model

FAMILY = Family.SAMPLING


def cases(device: str) -> list[Case]:
    def logits(model: Model) -> int:
        return model.experts or model.vocab

    batches = {LLAMA3_8B: [1, 16 if device == "cpu" else 256], QWEN3_30B: [PREFILL]}
    return row_cases(device, lambda *shape: [Random(*shape), -1], batches, logits)


def _liger(input: torch.Tensor, dim: int) -> Call:
    from liger_kernel.ops.softmax import _softmax_forward

    return lambda: _softmax_forward(input)[0]


reference = torch.softmax
CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.softmax),
    "torch": allocating(torch.softmax),
    "liger": _liger,
}
