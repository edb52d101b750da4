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
    scale = input.abs().amax(-1, keepdim=True).float() / 127
    return (input / scale).round().to(torch.int8), scale


def is_right(result: tuple[torch.Tensor, torch.Tensor], input: torch.Tensor) -> bool:
    codes, scale = result
    return bool(((codes * scale - input).abs() <= 0.501 * reference(input)[1]).all())


def _vllm(input: torch.Tensor) -> Call:
    quantize = vllm().scaled_int8_quant
    return lambda: quantize(input)[:2]


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.scaled_int8_quant),
    "torch": allocating(reference),
    "vllm": _vllm,
}
