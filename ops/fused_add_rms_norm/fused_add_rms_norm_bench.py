import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Random,
    allocating,
    in_place,
    row_cases,
)

IN_PLACE = True


def cases(device: str) -> list[Case]:
    return row_cases(
        device,
        lambda rows, d: [Random(rows, d), Random(rows, d), Random(d), 1e-6],
        [4096, 896, 7168],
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
    "liger": _liger,
    "flashinfer": _flashinfer,
}
