import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, row_cases
from infini.ops.bench.models import LLAMA3_8B, PREFILL


def cases(device: str) -> list[Case]:
    return row_cases(
        device, lambda *shape: [Random(*shape), 1.5], {LLAMA3_8B: [PREFILL]}
    )


def bytes_moved(input: torch.Tensor, value: float) -> int:
    return input.nbytes


reference = torch.full_like
CONTENDERS = {"infiniops": allocating(ops.fill), "torch": allocating(reference)}
