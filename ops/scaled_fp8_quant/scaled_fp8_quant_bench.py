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
    vllm,
)
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_8B, PREFILL

FAMILY = Family.QUANTIZATION


def cases(device: str) -> list[Case]:
    batches = {LLAMA3_8B: [1, PREFILL], DEEPSEEK_V3: [45]}
    return [
        *row_cases(device, lambda *shape: [Random(*shape), True], batches),
        *row_cases(
            device, lambda *shape: [Random(*shape), False], batches, note=", one scale"
        ),
    ]


def reference(
    input: torch.Tensor, per_token: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    sizes = input.abs() if per_token else input.abs().flatten()
    scale = sizes.amax(-1, keepdim=True).float() / 448
    return (input / scale).to(torch.float8_e4m3fn), scale


def _ours(input: torch.Tensor, per_token: bool) -> Call:
    return functools.partial(
        ops.scaled_fp8_quant, input, use_per_token_if_dynamic=per_token
    )


def _vllm(input: torch.Tensor, per_token: bool) -> Call:
    return functools.partial(
        vllm().scaled_fp8_quant, input, use_per_token_if_dynamic=per_token
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
