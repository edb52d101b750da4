import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, into, pointwise_cases


def cases(device: str) -> list[Case]:
    rows = 512 if device == "cpu" else 32768
    transposed = Case(
        f"{rows} x 4096, transposed", [Random(rows, 4096, transposed=True)]
    )
    return [*pointwise_cases(device), transposed]


def reference(src: torch.Tensor) -> torch.Tensor:
    return src.clone(memory_format=torch.contiguous_format)


def _torch(src: torch.Tensor) -> Call:
    return functools.partial(src.new_zeros(src.shape).copy_, src)


CONTENDERS = {"infiniops": into(ops.copy), "torch": _torch}
