import torch

from infini import ops
from infini.ops.bench import Case, Contender, Random, into, row_cases


def cases(device: str) -> list[Case]:
    return row_cases(
        device, lambda rows, d: [Random(rows, d)] * 2, [4096, 128], ", two on dim 1"
    )


def reference(*tensors: torch.Tensor) -> torch.Tensor:
    return torch.cat(tensors, 1)


CONTENDERS: dict[str, Contender] = {
    "infiniops": lambda *tensors: into(ops.cat)(tensors, 1),
    "torch": lambda *tensors: into(torch.cat)(tensors, 1),
}
