"""4-bit weights with a scale for each group."""

import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, experts, quantized, routing, vllm
from infini.ops.bench.models import MIXTRAL, QWEN3_30B

FAMILY = Family.QUANTIZED_GEMM
COMPILES = False
SLACK = 2
_BITS, _ZERO = 4, 8
_MARLIN_BLOCKS = (8, 16, 32, 48, 64)


def cases(device: str) -> list[Case]:
    on_gpu = {MIXTRAL: [16, 2048], QWEN3_30B: [1, 128]}
    return experts.gate_up_cases(
        {QWEN3_30B.shard(4): [1]} if device == "cpu" else on_gpu,
        functools.partial(quantized.weight, "int4"),
    )


def reference(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> torch.Tensor:
    def apply(x: torch.Tensor, expert: int) -> torch.Tensor:
        groups = quantized.nibbles(packed[expert]).unflatten(1, [-1, quantized.GROUP])
        weight = scales[expert, ..., None] * (groups.to(x.dtype) - _ZERO)
        return torch.nn.functional.linear(x, weight.flatten(1))

    return experts.by_expert(input, ids, apply)


# Each contender sorts the tokens and repacks the weights beforehand, in its own way.


def _ours(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> Call:
    blocks, block = experts.aligned(ids, len(packed))
    others: list[Any] = [None, None, *blocks, ids.shape[1], block, 0, 0, _BITS]
    return functools.partial(ops.moe_wna16_gemm, input, packed, scales, *others)


def _marlin(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> Call:
    (count, n, _), (m, top_k) = packed.shape, ids.shape
    weight, scales = quantized.for_marlin(packed, scales)
    # As in vLLM, a block has some room beyond the rows of an average expert.
    fitting = (rows for rows in _MARLIN_BLOCKS if 0.9 * rows * count > m * top_k)
    block = next(fitting, _MARLIN_BLOCKS[-1])
    sorted_ids, expert_ids, padded = routing.vllm_align(ids, count, block)
    options = quantized.marlin_options(input, n, blocks_per_sm=4) | {
        "b_scales": scales,
        "b_qzeros": None,
        "sorted_token_ids": sorted_ids,
        "expert_ids": expert_ids,
        "num_tokens_past_padded": padded,
        "topk_weights": torch.ones_like(ids, dtype=torch.float32),
        "mul_topk_weights": False,
        "moe_block_size": block,
        "top_k": top_k,
    }
    gemm = vllm().moe_wna16_marlin_gemm
    return lambda: gemm(input, input.new_empty(m * top_k, n), weight, **options).view(
        m, top_k, n
    )


bytes_moved = experts.bytes_moved
CONTENDERS = {"infiniops": _ours, "vllm/marlin": _marlin}
