import functools
import importlib

import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, experts, routing, vllm
from infini.ops.bench.models import MIXTRAL, QWEN3_30B

FAMILY = Family.EXPERTS
COMPILES = False
SLACK = 2


def cases(device: str) -> list[Case]:
    on_gpu = {MIXTRAL: [16, 2048], QWEN3_30B: [128]}
    batches = experts.CPU_BATCHES if device == "cpu" else on_gpu
    return experts.gate_up_cases(batches, lambda *shape: [experts.weights(*shape)])


def reference(
    input: torch.Tensor, ids: torch.Tensor, weight: torch.Tensor
) -> torch.Tensor:
    return experts.by_expert(input, ids, lambda x, expert: x @ weight[expert].T)


# Each contender sorts the tokens beforehand, in its own way.


def _ours(input: torch.Tensor, ids: torch.Tensor, weight: torch.Tensor) -> Call:
    blocks, block = experts.aligned(ids, len(weight))
    return functools.partial(
        ops.moe_gemm, input, weight, None, *blocks, ids.shape[1], block
    )


def _torch(input: torch.Tensor, ids: torch.Tensor, weight: torch.Tensor) -> Call:
    tokens, ends, rows = experts.sorted_by_expert(ids, len(weight))
    return lambda: experts.grouped_mm(input[tokens], weight, ends)[rows]


def _vllm(input: torch.Tensor, ids: torch.Tensor, weight: torch.Tensor) -> Call:
    moe = vllm("model_executor.layers.fused_moe.fused_moe")
    (count, n, k), (tokens, top_k) = weight.shape, ids.shape
    config = moe.try_get_optimal_moe_config(
        weight.shape, (count, k, n // 2), top_k, None, tokens
    )
    blocks = routing.vllm_align(ids, count, config["BLOCK_SIZE_M"])
    language = importlib.import_module("triton.language")
    dtype = getattr(language, str(input.dtype).removeprefix("torch."))

    def call() -> torch.Tensor:
        out = input.new_empty(tokens, top_k, n)
        moe.invoke_fused_moe_triton_kernel(
            *(input, weight, out, None, None, None, *blocks),
            mul_routed_weight=False,
            top_k=top_k,
            config=config,
            compute_type=dtype,
            use_fp8_w8a8=False,
            use_int8_w8a8=False,
            use_int8_w8a16=False,
            use_int4_w4a16=False,
            per_channel_quant=False,
        )
        return out

    return call


bytes_moved = experts.bytes_moved
CONTENDERS = {"infiniops": _ours, "torch": _torch, "vllm_triton": _vllm}
