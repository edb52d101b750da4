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
from infini.ops.bench.fused_quantization import FLOAT8, dequantizes_to, quantized
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_8B, PREFILL

FAMILY = Family.QUANTIZATION
_EPS = 1e-6


def cases(device: str) -> list[Case]:
    def arguments(group_size: int | None, rows: int, d: int) -> list[object]:
        return [Random(rows, d), Random(d), group_size]

    by_token, by_group = (functools.partial(arguments, size) for size in (None, 128))
    return [
        *row_cases(device, by_token, {LLAMA3_8B: [1, PREFILL]}),
        *row_cases(device, by_group, {DEEPSEEK_V3: [45, PREFILL]}, note=", in groups"),
    ]


def _norm(input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(input, weight.shape, weight, _EPS)


def reference(
    input: torch.Tensor, weight: torch.Tensor, group_size: int | None
) -> tuple[torch.Tensor, torch.Tensor]:
    return quantized(_norm(input, weight), group_size)


def is_right(
    results: tuple[torch.Tensor, torch.Tensor],
    input: torch.Tensor,
    weight: torch.Tensor,
    group_size: int | None,
) -> bool:
    return dequantizes_to(*results, _norm(input.float(), weight.float()))


def _ours(input: torch.Tensor, weight: torch.Tensor, group_size: int | None) -> Call:
    return functools.partial(
        ops.rms_norm_quant, input, weight, epsilon=_EPS, group_size=group_size
    )


def _vllm(input: torch.Tensor, weight: torch.Tensor, group_size: int | None) -> Call:
    shared = input, weight, _EPS, FLOAT8
    if group_size is None:
        return functools.partial(vllm().rms_norm_dynamic_per_token_quant, *shared)
    return functools.partial(vllm().rms_norm_per_block_quant, *shared, [1, group_size])


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
