import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, Random, allocating, vllm
from infini.ops.bench.case import each_batch, sizes_of
from infini.ops.bench.models import PREFILL, Model

FAMILY = Family.NORM

# Their recurrent layers, in which a head stands for a group of the norm.
_QWEN3_NEXT = Model("Qwen3-Next-80B", 2048, 4096, 32, 16, 128)
_MAMBA2 = Model("Mamba-Codestral 7B", 4096, 8192, 8, 8, 1024)


def _case(model: Model, tokens: int) -> Case:
    # Qwen3-Next's heads share a weight, so each is a row.
    by_head = model == _QWEN3_NEXT
    width = model.head_dim if by_head else model.intermediate
    rows = Random(tokens * model.intermediate // width, width)
    return Case(
        f"{model.name}, {tokens} x {model.heads} x {model.head_dim}",
        [rows, Random(width), None, rows, 1e-6, model.head_dim, by_head],
        sizes=sizes_of(tokens),
    )


def cases(device: str) -> list[Case]:
    batches = {_QWEN3_NEXT: [1, PREFILL], _MAMBA2: [1, 45, PREFILL]}
    return [_case(*batch) for batch in each_batch(device, batches)]


def reference(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: None,
    z: torch.Tensor,
    eps: float,
    group_size: int,
    norm_before_gate: bool,
) -> torch.Tensor:
    gate = torch.nn.functional.silu(z)
    groups = (x if norm_before_gate else x * gate).unflatten(1, [-1, group_size])
    y = torch.nn.functional.rms_norm(groups, [group_size], eps=eps).flatten(1) * weight
    return y * gate if norm_before_gate else y


def _vllm_fla(*inputs: object) -> Call:
    module = vllm("third_party.flash_linear_attention.ops.layernorm_guard")
    return functools.partial(module.rmsnorm_fn, *inputs)


def _vllm_mamba(*inputs: object) -> Call:
    module = vllm("model_executor.layers.mamba.ops.layernorm_gated")
    return functools.partial(module.rms_norm_gated, *inputs)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.rms_norm_gated),
    "torch": allocating(reference),
    "vllm_triton/fla": _vllm_fla,
    "vllm_triton/mamba": _vllm_mamba,
}
