"""A layer's experts with SwiGLU, from the routed tokens to their weighted sum."""

import functools
import types
from typing import Any

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    experts,
    quantized,
    vllm,
)
from infini.ops.bench.case import sizes_of
from infini.ops.bench.models import DEEPSEEK_V3, GPT_OSS_20B, PREFILL, QWEN3_30B, Model
from infini.ops.bench.routing import chosen_ids

FAMILY = Family.EXPERTS
COMPILES = False
SLACK = 4
# vLLM pads gpt-oss to multiples of these for Marlin. That is not timed.
_MARLIN_HIDDEN, _MARLIN_INNER = 256, 128


def _case(model: Model, tokens: int, format: str) -> Case:
    count, hidden, inner = model.experts, model.hidden, model.expert_intermediate

    def stack(n: int, k: int) -> list[object]:
        if format:
            return [*quantized.weight(format, count, n, k)]
        return [experts.weights(count, n, k), Random(count, 0)]

    case = Case(
        f"{model.name}, {tokens} x {model.top_k} of {count}, {format}".rstrip(", "),
        [
            Random(tokens, hidden),
            chosen_ids(model, tokens),
            lambda device, _: torch.randn(tokens, model.top_k, device=device).softmax(
                1
            ),
            format,
            *stack(2 * inner, hidden),
            *stack(hidden, inner),
        ],
        flops=6 * tokens * model.top_k * hidden * inner,
        takes_float32=False,
        sizes=sizes_of(tokens),
    )
    return quantized.with_slack(case, format)


def cases(device: str) -> list[Case]:
    if device == "cpu":
        ((model, batches),) = experts.CPU_BATCHES.items()
        layers = [(model, ""), (model, "q4_0")]
    else:
        deepseek, batches = DEEPSEEK_V3.shard(8), (1, 32, 128, 512, PREFILL)
        layers = [(model, "") for model in (QWEN3_30B, deepseek, GPT_OSS_20B)]
        layers += [(QWEN3_30B, "int4"), (deepseek, "float8"), (GPT_OSS_20B, "mxfp4")]
    return [
        _case(model, tokens, format) for model, format in layers for tokens in batches
    ]


def bytes_moved(
    x: torch.Tensor, ids: torch.Tensor, _: object, __: str, *both: torch.Tensor
) -> int:
    return 2 * x.nbytes + experts.weight_bytes(ids, *both)


def _swiglu(x: torch.Tensor) -> torch.Tensor:
    gate, up = x.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def reference(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    format: str,
    *both: torch.Tensor,
) -> torch.Tensor:
    def apply(x: torch.Tensor, i: int) -> torch.Tensor:
        gate_up, down = (
            quantized.plain(format, both[j][i], both[j + 1][i]).to(x.dtype)
            for j in (0, 2)
        )
        return _swiglu(x @ gate_up.T) @ down.T

    return (experts.by_expert(x, ids, apply) * weights[..., None]).sum(1)


def _ours(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    format: str,
    *both: torch.Tensor,
) -> Call:
    w1, w2 = (quantized.packed(format, *both[j : j + 2]) for j in (0, 2))
    return functools.partial(
        ops.fused_experts, x, w1, w2, weights, ids, allow_float8=True
    )


def _torch(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    format: str,
    *both: torch.Tensor,
) -> Call:
    quantized.require(format, "")
    gate_up, down = both[::2]

    def call() -> torch.Tensor:
        tokens, ends, rows = experts.sorted_by_expert(ids, len(down))
        inner = _swiglu(experts.grouped_mm(x[tokens], gate_up, ends))
        results = experts.grouped_mm(inner, down, ends)[rows]
        return (weights.to(x.dtype)[:, None] @ results)[:, 0]

    return call


def _triton(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    format: str,
    *both: torch.Tensor,
) -> Call:
    quantized.require(format, "", "float8")
    config = None
    if format:
        config = vllm(
            "model_executor.layers.fused_moe.config"
        ).fp8_w8a8_moe_quant_config(*both[1::2], block_shape=[quantized.GROUP] * 2)
    layer = vllm("model_executor.layers.fused_moe.fused_moe").fused_experts
    return functools.partial(layer, x, *both[::2], weights, ids, quant_config=config)


def _padded(tensor: torch.Tensor, *sizes: int) -> torch.Tensor:
    """Adds zeros to the last dimensions, up to multiples of `sizes`."""
    ends = [-tensor.shape[-i] % size for i, size in enumerate(sizes[::-1], 1)]
    return torch.nn.functional.pad(tensor, [pad for end in ends for pad in (0, end)])


def _for_marlin(format: str, dtype: torch.dtype, *both: torch.Tensor) -> list[Any]:
    """Returns both weights, and then their scales."""
    if format == "int4":
        first, second = (quantized.for_marlin(*both[j : j + 2]) for j in (0, 2))
        return [first[0], second[0], first[1], second[1]]
    stacks = []
    for (gate_up, down), weights_each in [(both[::2], 2), (both[1::2], 32)]:
        halves = gate_up.unflatten(1, [2, -1])
        stacks += [
            _padded(halves, _MARLIN_INNER, _MARLIN_HIDDEN // weights_each).flatten(
                1, 2
            ),
            _padded(down, _MARLIN_HIDDEN, _MARLIN_INNER // weights_each),
        ]
    prepare = vllm(
        "model_executor.layers.quantization.utils.marlin_utils_fp4"
    ).prepare_moe_mxfp4_layer_for_marlin
    layer = types.SimpleNamespace(params_dtype=dtype)
    return list(prepare(layer, *stacks, None, None)[:4])


def _marlin(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    format: str,
    *both: torch.Tensor,
) -> Call:
    quantized.require(format, "int4", "mxfp4")
    w1, w2, *scales = _for_marlin(format, x.dtype, *both)
    kinds = vllm("scalar_type").scalar_types
    layer = functools.partial(
        vllm("model_executor.layers.fused_moe.experts.marlin_moe").fused_marlin_moe,
        *(_padded(x, _MARLIN_HIDDEN), w1, w2, None, None, *scales, weights, ids),
        quant_type_id=(kinds.uint4b8 if format == "int4" else kinds.float4_e2m1f).id,
        workspace=quantized.marlin_utils().marlin_make_workspace_new(x.device, 4),
    )
    return lambda: layer()[:, : x.shape[1]]


CONTENDERS: dict[str, Contender] = {
    "infiniops": _ours,
    "torch": _torch,
    "vllm/marlin": _marlin,
    "vllm_triton": _triton,
}
