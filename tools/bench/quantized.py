"""Random quantized weights, and how each contender prepares them.

A weight is two tensors, its codes and its scales, with N rows each. In a GGUF format
the scales are empty.
"""

import dataclasses
from typing import Any

import torch

from infini import ops

from .case import Case, Maker, Random
from .contenders import vllm

GROUP = 128
_GGUF_BLOCKS = {  # Values, and bytes.
    "q4_0": (32, 18),
    "q5_0": (32, 22),
    "q8_0": (32, 34),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
}
FORMATS = ("int4", "int8", "float8", "mxfp4", "nvfp4", *_GGUF_BLOCKS)


@dataclasses.dataclass
class _Bytes:
    shape: tuple[int, ...]
    low: int = 0
    high: int = 256
    dtype: torch.dtype = torch.uint8

    def __call__(self, device: str, _: torch.dtype) -> torch.Tensor:
        values = torch.empty(self.shape, dtype=torch.uint8, device=device)
        return values.random_(self.low, self.high).view(self.dtype)


def weight(format: str, *shape: int) -> list[Maker]:
    """Returns the makers of a weight of `[..., N, K]`."""
    *rows, k = shape
    if format in _GGUF_BLOCKS:  # Each pair of these bytes is a small float16.
        values, size = _GGUF_BLOCKS[format]
        return [_Bytes((*rows, k // values * size), 4, 32), _Bytes((*rows, 0))]
    if format == "float8":
        blocks = (*rows[:-1], -(-rows[-1] // GROUP), -(-k // GROUP))
        return [
            lambda *where: Random(*shape)(*where).to(torch.float8_e4m3fn),
            lambda device, _: (1 + torch.rand(blocks, device=device)) * k**-0.5,
        ]
    codes = _Bytes((*rows, k if format == "int8" else k // 2))
    if format == "mxfp4":
        return [codes, _Bytes((*rows, k // 32), 118, 121)]
    if format == "nvfp4":
        return [codes, _Bytes((*rows, k // 16), 1, 8, torch.float8_e4m3fn)]
    return [codes, Random(*rows, k // GROUP, std=0.25 * k**-0.5)]


def packed(format: str, codes: torch.Tensor, scales: torch.Tensor) -> Any:
    """Returns our weight, which a float type is as it stands."""
    if not format:
        return codes
    if format in _GGUF_BLOCKS:
        return ops.pack_weight(format, blocks=codes)
    if format == "float8":
        return ops.pack_weight("fp8", weight=codes, weight_scale_inv=scales)
    if format == "mxfp4":
        return ops.pack_weight(format, weight_packed=codes, weight_scale=scales)
    if format == "nvfp4":
        one = torch.ones(codes.shape[:-2], device=codes.device)
        return ops.pack_weight(
            format, weight=codes, weight_scale=scales, weight_scale_2=one
        )
    return ops.pack_weight(
        "compressed-tensors",
        weight_packed=codes.view(torch.int32),
        weight_scale=scales,
        bits=int(format[-1]),
    )


def plain(format: str, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Returns the matrix. The tests check this decoding, and so do the peers."""
    if not format:
        return codes
    matrix: torch.Tensor = ops.dequantize(packed(format, codes, scales))
    return matrix


def with_slack(case: Case, format: str) -> Case:
    """Every contender may round its inputs to float8 for such weights."""
    return dataclasses.replace(case, slack=4) if format == "float8" else case


def require(format: str, *supported: str) -> None:
    if format not in supported:
        raise NotImplementedError(f"it is not set up for {format or 'plain weights'}")


def nibbles(codes: torch.Tensor) -> torch.Tensor:
    return torch.stack([codes & 15, codes >> 4], -1).flatten(-2)


def vllm_int4() -> Any:
    return vllm("scalar_type").scalar_types.uint4b8


def marlin_utils() -> Any:
    return vllm("model_executor.layers.quantization.utils.marlin_utils")


def for_marlin(codes: torch.Tensor, scales: torch.Tensor) -> tuple[Any, Any]:
    """Returns a stack of int4 weights and their scales, in Marlin's orders."""
    count, n, k = len(codes), codes.shape[1], 2 * codes.shape[2]
    words = codes.view(torch.int32).mT.contiguous()
    weight = vllm().gptq_marlin_moe_repack(words, words.new_empty(count, 0), k, n, 4)
    scales = marlin_utils().marlin_permute_scales(scales.mT, k, n, GROUP)
    return weight, scales.view(count, -1, n)


def marlin_options(input: torch.Tensor, n: int, blocks_per_sm: int) -> dict[str, Any]:
    """Returns what its dense and its grouped GEMM both take."""
    return {
        **dict.fromkeys(["b_bias", "a_scales", "global_scale", "g_idx", "perm"]),
        "workspace": marlin_utils().marlin_make_workspace_new(
            input.device, blocks_per_sm
        ),
        "b_q_type": vllm_int4(),
        "size_m": len(input),
        "size_n": n,
        "size_k": input.shape[1],
        "is_k_full": True,
        "use_atomic_add": False,
        "use_fp32_reduce": True,
        "is_zp_float": False,
    }
