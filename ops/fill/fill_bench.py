import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, allocating, row_cases

IN_PLACE = True


def cases(device: str) -> list[Case]:
    return row_cases(device, lambda rows, d: [Random(rows, d), 1.5])


def bytes_moved(input: torch.Tensor, value: float) -> int:
    return input.nbytes


def reference(input: torch.Tensor, value: float) -> torch.Tensor:
    return input.fill_(value)


def _infiniops(input: torch.Tensor, value: float) -> Call:
    return functools.partial(ops.fill, input, value, input)


CONTENDERS = {"infiniops": _infiniops, "torch": allocating(torch.Tensor.fill_)}
