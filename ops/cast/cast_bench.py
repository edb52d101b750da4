import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, row_cases
from infini.ops.bench.models import LLAMA3_8B, PREFILL


def cases(device: str) -> list[Case]:
    return [
        *row_cases(
            device,
            lambda *shape: [Random(*shape), _other],
            {LLAMA3_8B: [32]},
            lambda model: model.vocab,
            ", between float32 and a half type",
        ),
        *row_cases(
            device,
            lambda *shape: [Random(*shape), torch.float8_e4m3fn],
            {LLAMA3_8B: [PREFILL]},
            note=", to float8",
        ),
    ]


def _other(device: str, dtype: torch.dtype) -> torch.dtype:
    return torch.bfloat16 if dtype == torch.float32 else torch.float32


def reference(input: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return input.to(dtype)


CONTENDERS = {"infiniops": allocating(ops.cast), "torch": allocating(reference)}
