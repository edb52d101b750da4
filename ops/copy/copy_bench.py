import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, row_cases
from infini.ops.bench.models import LLAMA3_8B, PREFILL


def cases(device: str) -> list[Case]:
    batches = {LLAMA3_8B: [PREFILL]}
    return [
        *row_cases(device, lambda *shape: [Random(*shape)], batches),
        *row_cases(
            device,
            lambda *shape: [Random(*shape, transposed=True)],
            batches,
            note=", transposed",
        ),
    ]


def reference(src: torch.Tensor) -> torch.Tensor:
    return src.clone(memory_format=torch.contiguous_format)


CONTENDERS = {"infiniops": allocating(ops.copy), "torch": allocating(reference)}
