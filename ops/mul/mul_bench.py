import torch

from infini import ops
from infini.ops.bench import Case, Random, into, row_cases


def cases(device: str) -> list[Case]:
    return row_cases(device, lambda rows, d: [Random(rows, d)] * 2)


reference = torch.mul
CONTENDERS = {"infiniops": into(ops.mul), "torch": into(torch.mul)}
