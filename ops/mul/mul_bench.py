import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, row_cases
from infini.ops.bench.models import LLAMA3_8B, PREFILL


def cases(device: str) -> list[Case]:
    return row_cases(
        device, lambda *shape: [Random(*shape)] * 2, {LLAMA3_8B: [PREFILL]}
    )


reference = torch.mul
CONTENDERS = {"infiniops": allocating(ops.mul), "torch": allocating(torch.mul)}
