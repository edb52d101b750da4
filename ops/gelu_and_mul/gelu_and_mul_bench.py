import functools

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    row_cases,
)
from infini.ops.bench.contenders import vllm_gated
from infini.ops.bench.models import GEMMA3_12B, PREFILL

FAMILY = Family.ACTIVATION


def cases(device: str) -> list[Case]:
    return row_cases(
        device,
        lambda rows, d: [Random(rows, 2 * d)],
        {GEMMA3_12B: [1, 45, PREFILL]},
        lambda model: model.intermediate,
        " out, tanh",
    )


def reference(input: torch.Tensor) -> torch.Tensor:
    gate, up = input.chunk(2, dim=-1)
    return torch.nn.functional.gelu(gate, approximate="tanh") * up


def _flashinfer(input: torch.Tensor) -> Call:
    from flashinfer.activation import gelu_tanh_and_mul

    return functools.partial(gelu_tanh_and_mul, input)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(functools.partial(ops.gelu_and_mul, approximate="tanh")),
    "torch": allocating(reference),
    "vllm": vllm_gated("gelu_tanh_and_mul"),
    "flashinfer": _flashinfer,
}
