"""4-bit weights with a scale for each group. A dense layer runs as one expert."""

import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, Random, experts, gemms, routing, vllm
from infini.ops.bench.models import LLAMA3_1B, LLAMA3_8B, MIXTRAL, QWEN3_30B

FAMILY = Family.QUANTIZED_GEMM
COMPILES = False
SLACK = 2
_BITS, _ZERO, _GROUP = 4, 8, 128
_MARLIN_BLOCKS = (8, 16, 32, 48, 64)


def _weights(count: int, n: int, k: int) -> list[Any]:
    def packed(device: str, _: torch.dtype) -> torch.Tensor:
        return torch.randint(256, [count, n, k // 2], dtype=torch.uint8, device=device)

    return [packed, Random(count, n, k // _GROUP, std=0.01)]


def _dense(m: int, k: int, n: int) -> list[Any]:
    def ids(device: str, _: torch.dtype) -> torch.Tensor:
        return torch.zeros(m, 1, dtype=torch.int32, device=device)

    return [Random(m, k), ids, *_weights(1, n, k)]


def cases(device: str) -> list[Case]:
    if device == "cpu":
        return gemms.cases({(LLAMA3_1B, "up"): [1, 32]}, _dense, "int4")
    return [
        *gemms.cases({(LLAMA3_8B, "up"): [1, 16, 64, 2048]}, _dense, "int4"),
        *experts.gate_up_cases({MIXTRAL: [16, 2048], QWEN3_30B: [1, 128]}, _weights),
    ]


def _unpacked(packed: torch.Tensor) -> torch.Tensor:
    return torch.stack([packed & 15, packed >> _BITS], -1).flatten(-2)


def reference(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> torch.Tensor:
    def apply(x: torch.Tensor, expert: int) -> torch.Tensor:
        groups = _unpacked(packed[expert]).unflatten(1, [-1, _GROUP]).to(x.dtype)
        weight = scales[expert, ..., None] * (groups - _ZERO)
        return torch.nn.functional.linear(x, weight.flatten(1))

    return experts.by_expert(input, ids, apply)


# Each contender sorts the tokens and repacks the weights beforehand, in its own way.


def _ours(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> Call:
    blocks, block = experts.aligned(ids, len(packed))
    others: list[Any] = [None, None, *blocks, ids.shape[1], block, 0, 0, _BITS]
    return functools.partial(ops.moe_wna16_gemm, input, packed, scales, *others)


def _torch(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> Call:
    if input.is_cuda or len(packed) > 1:
        raise NotImplementedError("this kernel takes a dense layer on a CPU")
    aten = torch.ops.aten
    weight = aten._convert_weight_to_int4pack_for_cpu(_unpacked(packed[0]).int(), 1)
    affine = torch.stack([scales[0].T, torch.zeros_like(scales[0].T)], -1).contiguous()
    return lambda: aten._weight_int4pack_mm_for_cpu(input, weight, _GROUP, affine)[
        :, None
    ]


def _as_gptq(packed: torch.Tensor) -> tuple[torch.Tensor, Any]:
    """Returns words of `[experts, K / 8, N]`, and vLLM's name for their format."""
    return packed.view(torch.int32).mT, vllm("scalar_type").scalar_types.uint4b8


def _marlin(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> Call:
    kernels = vllm()
    utils = vllm("model_executor.layers.quantization.utils.marlin_utils")
    (m, k), (count, n, _), top_k = input.shape, packed.shape, ids.shape[1]
    words, format = _as_gptq(packed)
    weight = kernels.gptq_marlin_moe_repack(
        words.contiguous(), ids.new_empty(count, 0), k, n, _BITS
    )
    scales = utils.marlin_permute_scales(scales.mT, k, n, _GROUP).view(count, -1, n)
    options = {
        **dict.fromkeys(["b_bias", "a_scales", "global_scale", "g_idx", "perm"]),
        "workspace": utils.marlin_make_workspace_new(
            input.device, 1 if count == 1 else 4
        ),
        "b_q_type": format,
        "size_m": m,
        "size_n": n,
        "size_k": k,
        "is_k_full": True,
        "use_atomic_add": False,
        "use_fp32_reduce": True,
        "is_zp_float": False,
    }
    if count == 1:
        options |= {"b_scales": scales[0], "b_zeros": None}
        return lambda: kernels.marlin_gemm(input, None, weight[0], **options)[:, None]
    # As in vLLM, a block has some room beyond the rows of an average expert.
    fitting = (rows for rows in _MARLIN_BLOCKS if 0.9 * rows * count > m * top_k)
    block = next(fitting, _MARLIN_BLOCKS[-1])
    sorted_ids, expert_ids, padded = routing.vllm_align(ids, count, block)
    options |= {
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
    gemm = kernels.moe_wna16_marlin_gemm
    return lambda: gemm(input, input.new_empty(m * top_k, n), weight, **options).view(
        m, top_k, n
    )


def _machete(
    input: torch.Tensor, ids: torch.Tensor, packed: torch.Tensor, scales: torch.Tensor
) -> Call:
    if len(packed) > 1:
        raise NotImplementedError("it takes a dense layer")
    kernels, (words, format) = vllm(), _as_gptq(packed)
    weight = kernels.machete_prepack_B(words[0], input.dtype, format, input.dtype)
    options = {"b_group_scales": scales[0].T.contiguous(), "b_group_size": _GROUP}
    return lambda: kernels.machete_mm(input, weight, format, **options)[:, None]


bytes_moved = experts.bytes_moved
CONTENDERS = {
    "infiniops": _ours,
    "torch": _torch,
    "vllm/marlin": _marlin,
    "vllm/machete": _machete,
}
