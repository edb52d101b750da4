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
    return row_cases(device, lambda *shape: [Random(*shape)], batches)


def reference(input: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    scale = input.abs().amax(-1, keepdim=True).float() / 448
    return (input / scale).to(torch.float8_e4m3fn), scale


def _vllm(input: torch.Tensor) -> Call:
    return functools.partial(
        vllm().scaled_fp8_quant, input, use_per_token_if_dynamic=True
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.scaled_fp8_quant),
    "torch": allocating(reference),
    "vllm": _vllm,
}
