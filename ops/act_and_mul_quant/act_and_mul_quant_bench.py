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
from infini.ops.bench.case import Batches
from infini.ops.bench.fused_quantization import FLOAT8, dequantizes_to, quantized
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_8B, PREFILL

FAMILY = Family.QUANTIZATION


def cases(device: str) -> list[Case]:
    def of(batches: Batches, group_size: int | None, note: str) -> list[Case]:
        return row_cases(
            device,
            lambda rows, d: [Random(rows, 2 * d), group_size],
            batches,
            lambda model: model.expert_intermediate or model.intermediate,
            note,
        )

    return [
        *of({LLAMA3_8B: [1, PREFILL]}, None, " out"),
        *of({DEEPSEEK_V3: [45, PREFILL]}, 128, " out, in groups"),
    ]


def _activated(input: torch.Tensor) -> torch.Tensor:
    gate, up = input.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


def reference(
    input: torch.Tensor, group_size: int | None
) -> tuple[torch.Tensor, torch.Tensor]:
    return quantized(_activated(input), group_size)


def is_right(
    results: tuple[torch.Tensor, torch.Tensor],
    input: torch.Tensor,
    group_size: int | None,
) -> bool:
    return dequantizes_to(*results, _activated(input.float()))


def _ours(input: torch.Tensor, group_size: int | None) -> Call:
    return functools.partial(ops.act_and_mul_quant, input, group_size=group_size)


def _vllm(input: torch.Tensor, group_size: int | None) -> Call:
    if group_size is None:
        raise NotImplementedError("it has no scale for each token")
    return functools.partial(
        vllm().silu_and_mul_per_block_quant, input, group_size, FLOAT8
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
