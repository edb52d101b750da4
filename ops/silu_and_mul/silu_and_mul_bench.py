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
)
from infini.ops.bench.contenders import vllm_gated
from infini.ops.bench.models import LLAMA3_8B, PREFILL, QWEN3_30B

FAMILY = Family.ACTIVATION


def cases(device: str) -> list[Case]:
    return row_cases(
        device,
        lambda rows, d: [Random(rows, 2 * d)],
        {LLAMA3_8B: [1, 128, PREFILL], QWEN3_30B: [QWEN3_30B.top_k * PREFILL]},
        lambda model: model.expert_intermediate or model.intermediate,
        " out",
    )


def reference(input: torch.Tensor) -> torch.Tensor:
    gate, up = input.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up


def _liger(input: torch.Tensor) -> Call:
    from liger_kernel.ops.swiglu import swiglu_fused_gate_up_forward

    return lambda: swiglu_fused_gate_up_forward(input)[1]


def _flashinfer(input: torch.Tensor) -> Call:
    from flashinfer.activation import silu_and_mul

    return functools.partial(silu_and_mul, input)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.silu_and_mul),
    "torch": allocating(reference),
    "vllm": vllm_gated("silu_and_mul"),
    "liger": _liger,
    "flashinfer": _flashinfer,
}
