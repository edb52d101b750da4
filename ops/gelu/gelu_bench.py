import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, into, row_cases


def cases(device: str) -> list[Case]:
    return [
        *row_cases(device, lambda rows, d: [Random(rows, d), "none"]),
        *row_cases(device, lambda rows, d: [Random(rows, d), "tanh"], note=", tanh"),
    ]


def reference(input: torch.Tensor, approximate: str) -> torch.Tensor:
    return torch.nn.functional.gelu(input, approximate=approximate)


def _torch(input: torch.Tensor, approximate: str) -> Call:
    gelu = functools.partial(torch.nn.functional.gelu, approximate=approximate)
    return into(gelu)(input)


CONTENDERS = {"infiniops": into(ops.gelu), "torch": _torch}
