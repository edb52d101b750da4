from collections.abc import Callable

import torch

from infini import ops
from infini.ops.bench import (
    Case,
    Contender,
    Family,
    Random,
    allocating,
    into,
    row_cases,
)
from infini.ops.bench.models import GPT_OSS_20B, LLAMA3_8B, PREFILL, WHISPER


def cases(device: str) -> list[Case]:
    return [
        Case("8 elements", [Random(8)] * 2, family=Family.HOST),
        Case(
            "8 elements, into `out`", [Random(8), Random(8), True], family=Family.HOST
        ),
        *row_cases(
            device, lambda *shape: [Random(*shape)] * 2, {LLAMA3_8B: [32, PREFILL]}
        ),
        *row_cases(
            device,
            lambda rows, d: [Random(rows, d), Random(d)],
            {GPT_OSS_20B: [PREFILL]},
            note=", and a bias",
        ),
        *row_cases(  # The positions' embedding, and what the convolutions give.
            device,
            lambda *shape: [Random(*shape), Random(*shape, transposed=True)],
            {WHISPER: [WHISPER.encoder_tokens]},
            note=", one transposed",
        ),
    ]


def reference(input: torch.Tensor, other: torch.Tensor, *_: bool) -> torch.Tensor:
    return input + other


def _contender(add: Callable[..., torch.Tensor]) -> Contender:
    return lambda a, b, has_out=False: (into if has_out else allocating)(add)(a, b)


CONTENDERS: dict[str, Contender] = {
    "infiniops": _contender(ops.add),
    "torch": _contender(torch.add),
}
