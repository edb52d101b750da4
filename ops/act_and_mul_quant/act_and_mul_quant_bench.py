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
from infini.ops.bench.case import Batches, Maker
from infini.ops.bench.fused_quantization import (
    FLOAT8,
    Quantized,
    dequantizes_to,
    quantized,
    static_scale,
)
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_8B, PREFILL

FAMILY = Family.QUANTIZATION


def cases(device: str) -> list[Case]:
    def of(
        batches: Batches,
        note: str,
        scale: Maker | None = None,
        group_size: int | None = None,
    ) -> list[Case]:
        return row_cases(
            device,
            lambda rows, d: [Random(rows, 2 * d), scale, group_size],
            batches,
            lambda model: model.expert_intermediate or model.intermediate,
            note,
        )

    return [
        *of({LLAMA3_8B: [1, 32, PREFILL]}, " out"),
        *of({LLAMA3_8B: [1, PREFILL]}, " out, static", scale=static_scale),
        *of({DEEPSEEK_V3: [1, 45, PREFILL]}, " out, in groups", group_size=128),
    ]


def _activated(input: torch.Tensor) -> torch.Tensor:
    gate, up = input.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


def reference(
    input: torch.Tensor, scale: torch.Tensor | None, group_size: int | None
) -> Quantized:
    return quantized(_activated(input), scale, group_size)


def is_right(
    results: Quantized,
    input: torch.Tensor,
    scale: torch.Tensor | None,
    group_size: int | None,
) -> bool:
    return dequantizes_to(results, _activated(input.float()), scale)


def _ours(
    input: torch.Tensor, scale: torch.Tensor | None, group_size: int | None
) -> Call:
    return functools.partial(ops.act_and_mul_quant, input, scale, group_size=group_size)


def _vllm(
    input: torch.Tensor, scale: torch.Tensor | None, group_size: int | None
) -> Call:
    kernels = vllm()
    if group_size is not None:
        by_block = kernels.silu_and_mul_per_block_quant
        return functools.partial(by_block, input, group_size, FLOAT8)
    if scale is None:
        raise NotImplementedError("it has no scale for each token")

    def call() -> Quantized:
        out = input.new_empty(len(input), input.shape[1] // 2, dtype=FLOAT8)
        torch.ops._C.silu_and_mul_quant(out, input, scale)
        return out, scale

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "vllm": _vllm,
}
