"""A layer's experts, from the routed tokens to their weighted sum, as in examples/moe.py."""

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
    experts,
    vllm,
)
from infini.ops.bench.case import sizes_of
from infini.ops.bench.models import DEEPSEEK_V3, GPT_OSS_20B, PREFILL, QWEN3_30B, Model
from infini.ops.bench.routing import chosen_ids

FAMILY = Family.EXPERTS
COMPILES = False
SLACK = 4


def _case(model: Model, tokens: int) -> Case:
    count, hidden, inner = model.experts, model.hidden, model.expert_intermediate
    return Case(
        f"{model.name}, {tokens} x {model.top_k} of {count}",
        [
            Random(tokens, hidden),
            chosen_ids(model, tokens),
            lambda device, _: torch.randn(tokens, model.top_k, device=device).softmax(
                1
            ),
            experts.weights(count, 2 * inner, hidden),
            experts.weights(count, hidden, inner),
        ],
        flops=6 * tokens * model.top_k * hidden * inner,
        takes_float32=False,
        sizes=sizes_of(tokens),
    )


def cases(device: str) -> list[Case]:
    models = (QWEN3_30B, DEEPSEEK_V3.shard(8), GPT_OSS_20B)
    on_gpu = dict.fromkeys(models, (1, 32, 512, PREFILL))
    batches = experts.CPU_BATCHES if device == "cpu" else on_gpu
    return [_case(model, tokens) for model in batches for tokens in batches[model]]


def bytes_moved(
    x: torch.Tensor, ids: torch.Tensor, _: object, *both: torch.Tensor
) -> int:
    return 2 * x.nbytes + experts.weight_bytes(ids, *both)


def _swiglu(x: torch.Tensor) -> torch.Tensor:
    gate, up = x.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


def reference(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    gate_up: torch.Tensor,
    down: torch.Tensor,
) -> torch.Tensor:
    results = experts.by_expert(
        x, ids, lambda x, i: _swiglu(x @ gate_up[i].T) @ down[i].T
    )
    return (results * weights[..., None]).sum(1)


def _ours(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    gate_up: torch.Tensor,
    down: torch.Tensor,
) -> torch.Tensor:
    blocks, block = experts.aligned(ids, len(down))
    first = ops.moe_gemm(x, gate_up, None, *blocks, ids.shape[1], block)
    inner = ops.silu_and_mul(first).flatten(0, 1)
    second = ops.moe_gemm(inner, down, weights, *blocks, 1, block)
    return ops.moe_sum(second.view(*ids.shape, -1))


def _torch(
    x: torch.Tensor,
    ids: torch.Tensor,
    weights: torch.Tensor,
    gate_up: torch.Tensor,
    down: torch.Tensor,
) -> torch.Tensor:
    tokens, ends, rows = experts.sorted_by_expert(ids, len(down))
    inner = _swiglu(experts.grouped_mm(x[tokens], gate_up, ends))
    results = experts.grouped_mm(inner, down, ends)[rows]
    return (weights.to(x.dtype)[:, None] @ results)[:, 0]


def _vllm(
    x: torch.Tensor, ids: torch.Tensor, weights: torch.Tensor, *both: torch.Tensor
) -> Call:
    fused_experts = vllm("model_executor.layers.fused_moe.fused_moe").fused_experts
    return functools.partial(fused_experts, x, *both, weights, ids)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(_ours),
    "torch": allocating(_torch),
    "vllm_triton": _vllm,
}
