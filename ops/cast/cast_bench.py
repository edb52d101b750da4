import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, row_cases


def cases(device: str) -> list[Case]:
    return [
        *row_cases(
            device,
            lambda rows, d: [Random(rows, d), _other],
            note=", to the other dtype",
        ),
        *row_cases(
            device,
            lambda rows, d: [Random(rows, d), torch.float8_e4m3fn],
            note=", to float8",
        ),
    ]


def _other(device: str, dtype: torch.dtype) -> torch.dtype:
    return torch.bfloat16 if dtype == torch.float32 else torch.float32


def reference(input: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return input.to(dtype)


def _infiniops(input: torch.Tensor, dtype: torch.dtype) -> Call:
    return functools.partial(ops.cast, input, torch.zeros_like(input, dtype=dtype))


def _torch(input: torch.Tensor, dtype: torch.dtype) -> Call:
    return functools.partial(torch.zeros_like(input, dtype=dtype).copy_, input)


CONTENDERS = {"infiniops": _infiniops, "torch": _torch}
