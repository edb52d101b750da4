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
from infini.ops.bench.models import (
    GEMMA3_12B,
    LLAMA3_8B,
    LLAMA3_70B,
    PREFILL,
    QWEN3_30B,
)

FAMILY = Family.NORM
_EPS = 1e-6


def cases(device: str) -> list[Case]:
    def arguments(rows: int, d: int) -> list[Random]:
        return [Random(rows, d), Random(d)]

    batches = {LLAMA3_8B: [1, PREFILL], LLAMA3_70B: [128], GEMMA3_12B: [333]}
    heads = {QWEN3_30B: [QWEN3_30B.heads * PREFILL]}
    return [
        *row_cases(device, arguments, batches),
        *row_cases(device, arguments, heads, lambda model: model.head_dim, ", q_norm"),
    ]


def reference(input: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    x = input.float()
    return (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + _EPS) * weight).to(
        input.dtype
    )


def _torch(input: torch.Tensor, weight: torch.Tensor) -> Call:
    return lambda: torch.nn.functional.rms_norm(input, weight.shape, weight, _EPS)


def _vllm(input: torch.Tensor, weight: torch.Tensor) -> Call:
    rms_norm = vllm().rms_norm

    def call() -> torch.Tensor:
        out = torch.empty_like(input)
        rms_norm(out, input, weight, _EPS)
        return out

    return call


def _liger(input: torch.Tensor, weight: torch.Tensor) -> Call:
    from liger_kernel.ops.rms_norm import rms_norm_forward

    return lambda: rms_norm_forward(input, weight, _EPS, 0.0, "llama", None)[0]


def _flashinfer(input: torch.Tensor, weight: torch.Tensor) -> Call:
    from flashinfer.norm import rmsnorm

    return allocating(rmsnorm)(input, weight, _EPS)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.rms_norm),
    "torch": _torch,
    "vllm": _vllm,
    "liger": _liger,
    "flashinfer": _flashinfer,
}
