import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    in_place,
    row_cases,
    vllm,
)
from infini.ops.bench.models import DEEPSEEK_V3, GPT_OSS_20B, LLAMA3_8B, PREFILL

FAMILY = Family.NORM
IN_PLACE = True


def cases(device: str) -> list[Case]:
    return row_cases(
        device,
        lambda rows, d: [Random(rows, d), Random(rows, d), Random(d), 1e-6],
        {LLAMA3_8B: [1, PREFILL], DEEPSEEK_V3: [128], GPT_OSS_20B: [333]},
    )


def reference(
    input: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float
) -> tuple[torch.Tensor, torch.Tensor]:
    residual += input
    input.copy_(torch.nn.functional.rms_norm(residual, weight.shape, weight, eps))
    return input, residual


def _liger(
    input: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor, eps: float
) -> Call:
    from liger_kernel.ops.fused_add_rms_norm import fused_add_rms_norm_forward

    return lambda: fused_add_rms_norm_forward(
        input, residual, weight, eps, 0.0, "llama"
    )[:2]


def _flashinfer(*inputs: object) -> Call:
    from flashinfer.norm import fused_add_rmsnorm

    return in_place(fused_add_rmsnorm, 0, 1)(*inputs)


CONTENDERS: dict[str, Contender] = {
    "infiniops": in_place(ops.fused_add_rms_norm, 0, 1),
    "torch": allocating(reference),
    "vllm": lambda *inputs: in_place(vllm().fused_add_rms_norm, 0, 1)(*inputs),
    "liger": _liger,
    "flashinfer": _flashinfer,
}
