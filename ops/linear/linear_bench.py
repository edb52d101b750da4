import dataclasses
import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Random, gemms, vllm
from infini.ops.bench.contenders import vllm_gated
from infini.ops.bench.models import (
    DEEPSEEK_V3,
    GPT_OSS_20B,
    LLAMA3_1B,
    LLAMA3_8B,
    LLAMA3_70B,
    PREFILL,
    QWEN3_30B,
)

COMPILES = False
SLACK = 2

_ON_GPU: gemms.Layers = {
    (LLAMA3_8B, "o"): [1],
    (LLAMA3_8B, "qkv"): [8],
    (LLAMA3_8B, "gate_up"): [1, 8, 16, 32, 64, 128, PREFILL],
    (LLAMA3_8B, "down"): [4, 128],
    (LLAMA3_70B.shard(8), "qkv"): [16],
    (QWEN3_30B, "lm_head"): [1, 64],
    (GPT_OSS_20B, "qkv"): [3, 333],
}
_ON_CPU: gemms.Layers = {
    (LLAMA3_1B, "gate_up"): [1, 8],
    (LLAMA3_1B, "down"): [32],
    (LLAMA3_1B, "qkv"): [45, 512],
}
_TO_FLOAT32_ON_GPU: gemms.Layers = {
    (DEEPSEEK_V3, "router"): [1, 16, PREFILL],
    (QWEN3_30B, "lm_head"): [8],
}
_TO_FLOAT32_ON_CPU: gemms.Layers = {(QWEN3_30B, "router"): [1, 512]}
_GATED_ON_GPU: gemms.Layers = {
    (LLAMA3_8B, "gate_up"): [1, 8, 64, 128, 200, 512, 2048, PREFILL]
}
_GATED_ON_CPU: gemms.Layers = {(LLAMA3_1B, "gate_up"): [1]}


def cases(device: str) -> list[Case]:
    def of(layers: gemms.Layers, *options: Any) -> list[Case]:
        return gemms.cases(
            layers, lambda m, k, n: [Random(m, k), Random(n, k), *options]
        )

    def noted(note: str, layers: gemms.Layers, *options: Any) -> list[Case]:
        return [
            dataclasses.replace(
                case, label=f"{case.label}, {note}", takes_float32=False
            )
            for case in of(layers, *options)
        ]

    plain, wide, gated = (
        (_ON_CPU, _TO_FLOAT32_ON_CPU, _GATED_ON_CPU)
        if device == "cpu"
        else (_ON_GPU, _TO_FLOAT32_ON_GPU, _GATED_ON_GPU)
    )
    return [
        *of(plain),
        *noted("to float32", wide, torch.float32),
        *noted("SwiGLU", gated, None, "silu"),
    ]


def reference(
    input: torch.Tensor,
    weight: torch.Tensor,
    out_dtype: torch.dtype | None = None,
    activation: str | None = None,
) -> torch.Tensor:
    out = torch.nn.functional.linear(input.to(out_dtype), weight.to(out_dtype))
    if not activation:
        return out
    gate, up = out.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def _ours(
    input: torch.Tensor,
    weight: torch.Tensor,
    out_dtype: torch.dtype | None = None,
    activation: str | None = None,
) -> Call:
    return functools.partial(
        ops.linear, input, weight, out_dtype=out_dtype, activation=activation
    )


def _torch(
    input: torch.Tensor,
    weight: torch.Tensor,
    out_dtype: torch.dtype | None = None,
    activation: str | None = None,
) -> Call:
    if not out_dtype and not activation:
        return functools.partial(torch.nn.functional.linear, input, weight)
    if out_dtype and input.is_cuda:
        return functools.partial(torch.mm, input, weight.T, out_dtype=out_dtype)
    return functools.partial(reference, input, weight, out_dtype, activation)


def _vllm(
    input: torch.Tensor,
    weight: torch.Tensor,
    out_dtype: torch.dtype | None = None,
    activation: str | None = None,
) -> Call:
    if activation:
        gate = vllm_gated("silu_and_mul")
        return lambda: gate(torch.nn.functional.linear(input, weight))()
    is_router = weight.shape == (DEEPSEEK_V3.experts, DEEPSEEK_V3.hidden)
    if not (
        out_dtype and is_router and len(input) <= 16 and input.dtype == torch.bfloat16
    ):
        raise NotImplementedError(
            "it takes DeepSeek V3's router, in bfloat16, up to 16 rows"
        )
    return functools.partial(vllm().dsv3_router_gemm, input, weight, out_dtype)


CONTENDERS: dict[str, Contender] = {"infiniops": _ours, "torch": _torch, "vllm": _vllm}
