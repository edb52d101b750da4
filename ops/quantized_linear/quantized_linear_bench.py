"""Half inputs times quantized weights. The integer formats have groups of 128."""

import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, Random, gemms, quantized, vllm
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_1B, LLAMA3_8B

FAMILY = Family.QUANTIZED_GEMM
COMPILES = False
SLACK = 2


def _cases(format: str, layers: gemms.Layers) -> list[Case]:
    found = gemms.cases(
        layers,
        lambda m, k, n: [Random(m, k), format, *quantized.weight(format, n, k)],
        format,
    )
    return [quantized.with_slack(case, format) for case in found]


def cases(device: str) -> list[Case]:
    if device == "cpu":
        layers = {format: {(LLAMA3_1B, "up"): [1]} for format in quantized.FORMATS}
        layers["int4"] = {(LLAMA3_1B, "up"): [1, 32, 512]}
    else:
        layers = {
            f: {(LLAMA3_8B, "up"): [1]} for f in ("mxfp4", "nvfp4", "q4_k", "q6_k")
        }
        layers["int4"] = {
            (LLAMA3_8B, "up"): [1, 16, 64, 333, 2048],
            (LLAMA3_8B, "qkv"): [1],
            (LLAMA3_8B, "down"): [1, 16],
        }
        layers["float8"] = {(DEEPSEEK_V3.shard(8), "gate_up"): [1, 16, 333, 4096]}
    return [case for format in layers for case in _cases(format, layers[format])]


def reference(input: torch.Tensor, format: str, *weight: torch.Tensor) -> torch.Tensor:
    return input @ quantized.plain(format, *weight).to(input.dtype).T


def _ours(input: torch.Tensor, format: str, *weight: torch.Tensor) -> Call:
    return functools.partial(
        ops.quantized_linear,
        input,
        quantized.packed(format, *weight),
        allow_float8=True,
    )


def _torch(
    input: torch.Tensor, format: str, codes: torch.Tensor, scales: torch.Tensor
) -> Call:
    quantized.require(format, "int4")
    if input.is_cuda:
        raise NotImplementedError("this kernel is the CPU's")
    aten = torch.ops.aten
    weight = aten._convert_weight_to_int4pack_for_cpu(quantized.nibbles(codes).int(), 1)
    affine = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()
    return lambda: aten._weight_int4pack_mm_for_cpu(
        input, weight, quantized.GROUP, affine
    )


def _marlin(
    input: torch.Tensor, format: str, codes: torch.Tensor, scales: torch.Tensor
) -> Call:
    quantized.require(format, "int4")
    weight, scales = quantized.for_marlin(codes[None], scales[None])
    options = quantized.marlin_options(input, len(codes), blocks_per_sm=1)
    options |= {"b_scales": scales[0], "b_zeros": None}
    return functools.partial(vllm().marlin_gemm, input, None, weight[0], **options)


def _machete(
    input: torch.Tensor, format: str, codes: torch.Tensor, scales: torch.Tensor
) -> Call:
    quantized.require(format, "int4")
    kernels, kind = vllm(), quantized.vllm_int4()
    weight = kernels.machete_prepack_B(
        codes.view(torch.int32).T, input.dtype, kind, input.dtype
    )
    options = {"b_group_scales": scales.T.contiguous(), "b_group_size": quantized.GROUP}
    return functools.partial(kernels.machete_mm, input, weight, kind, **options)


def _cutlass(
    input: torch.Tensor, format: str, codes: torch.Tensor, scales: torch.Tensor
) -> Call:
    quantized.require(format, "float8")
    gemm = vllm().cutlass_scaled_mm
    quantize = vllm(
        "model_executor.layers.quantization.utils.fp8_utils"
    ).per_token_group_quant_fp8

    def call() -> torch.Tensor:
        rows, row_scales = quantize(input, quantized.GROUP, column_major_scales=True)
        result: torch.Tensor = gemm(rows, codes.T, row_scales, scales.T, input.dtype)
        return result

    return call


CONTENDERS = {
    "infiniops": _ours,
    "torch": _torch,
    "vllm/marlin": _marlin,
    "vllm/machete": _machete,
    "vllm/cutlass": _cutlass,
}
