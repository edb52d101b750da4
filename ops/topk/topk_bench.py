from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, Random, allocating
from infini.ops.bench.models import DEEPSEEK_V32, LLAMA3_8B, QWEN3_30B, Model

FAMILY = Family.SAMPLING
COMPILES = False


def _case(model: Model, rows: int, width: int, k: int) -> Case:
    return Case(f"{model.name}, {rows} x {width}, k {k}", [Random(rows, width), k])


def cases(device: str) -> list[Case]:
    many = 16 if device == "cpu" else 256
    return [
        _case(LLAMA3_8B, 1, LLAMA3_8B.vocab, 50),
        _case(QWEN3_30B, many, QWEN3_30B.vocab, 20),
        # The keys that sparse attention takes of a long context.
        _case(DEEPSEEK_V32, many, 131072, DEEPSEEK_V32.chosen_keys),
        _case(QWEN3_30B, 512, QWEN3_30B.experts, QWEN3_30B.top_k),
    ]


def is_right(result: Any, input: torch.Tensor, k: int) -> bool:
    """Peers may take any of the elements that tie."""
    values, indices = result
    return torch.equal(values, input.topk(k).values) and torch.equal(
        values, input.gather(1, indices.long())
    )


def _flashinfer(input: torch.Tensor, k: int) -> Call:
    from flashinfer import top_k

    return lambda: top_k(input, k, sorted=True)


reference = torch.topk
CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.topk),
    "torch": allocating(torch.topk),
    "flashinfer": _flashinfer,
}
