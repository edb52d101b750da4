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
from infini.ops.bench.models import DEEPSEEK_V3, PREFILL, QWEN3_30B

FAMILY = Family.QUANTIZATION


def cases(device: str) -> list[Case]:
    batches = {DEEPSEEK_V3: [1, 45, PREFILL], QWEN3_30B: [128]}
    return row_cases(device, lambda *shape: [Random(*shape), 128], batches)


def reference(x: torch.Tensor, group_size: int) -> tuple[torch.Tensor, torch.Tensor]:
    groups = x.unflatten(-1, (-1, group_size))
    scale = groups.abs().amax(-1, keepdim=True).float().clamp(min=1e-10) / 448
    return (groups / scale).to(torch.float8_e4m3fn).flatten(-2), scale.squeeze(-1)


def _vllm(x: torch.Tensor, group_size: int) -> Call:
    module = vllm("model_executor.layers.quantization.utils.fp8_utils")
    return functools.partial(
        module.per_token_group_quant_fp8, x, group_size, use_ue8m0=False
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.per_token_group_quant_fp8),
    "torch": allocating(reference),
    "vllm": _vllm,
}
