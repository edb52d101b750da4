"""The quantized formats of safetensors checkpoints, each read into a `Matrix`."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from examples.llama.checkpoint import PLAIN_DTYPES, check_shape
from examples.llama.config import check
from examples.llama.matrix import GROUPS_OF_COLUMNS, Matrix

Tensors = dict[str, torch.Tensor]

# What a module's weight may consist of.
STORED = (
    *("qweight", "qzeros", "scales", "g_idx"),
    *("weight", "weight_packed", "weight_zero_point", "weight_g_idx"),
    *("weight_scale", "weight_scale_inv", "weight_scale_2", "weight_global_scale"),
)
# What repeats the config, or is for inputs and caches, which we do not round by it.
UNUSED = (
    *("weight_shape", "k_scale", "v_scale", "activation_scale"),
    *("input_scale", "input_zero_point", "input_global_scale"),
)

_FP8_BLOCK = 128
_BLOCKS = [None, [_FP8_BLOCK, _FP8_BLOCK]]
_GPTQ = [None, "gptq", "gptq_v2"]
_GEMM = [None, "gemm", "GEMM"]
# The values that we implement, of each method's settings.
_METHODS: dict[str, dict[str, list[Any]]] = {
    "awq": {
        "bits": [4, 8],
        "version": _GEMM,
        "format": _GEMM,
        "checkpoint_format": _GEMM,
        "zero_point": [None, True],
    },
    "gptq": {
        "bits": [4, 8],
        "format": _GPTQ,
        "checkpoint_format": _GPTQ,
        "dynamic": [None, {}],
        "is_marlin_format": [None, False],
    },
    "compressed-tensors": {
        "format": [
            *(f"{kind}-quantized" for kind in ("pack", "int", "float", "naive")),
            *("mxfp4-pack-quantized", "nvfp4-pack-quantized", "mixed-precision"),
        ],
        "sparsity_config": [None, {}],
        "transform_config": [None, {}],
    },
    "fp8": {"weight_block_size": _BLOCKS},
    "mxfp4": {},
    "modelopt": {"quant_algo": ["FP8", "NVFP4"]},
}


class Quantization(NamedTuple):
    """What the tensors of a checkpoint's matrices do not tell."""

    method: str
    group_sizes: tuple[int, ...] = ()


def read_quantization(settings: Mapping[str, Any]) -> Quantization:
    """Reads a `quantization_config`, and refuses what we lack."""
    check(settings, {"quant_method": list(_METHODS)})
    method = settings["quant_method"]
    check(settings, _METHODS[method])
    if method == "gptq":
        method = settings.get("checkpoint_format") or settings.get("format") or method
    schemes = [settings]
    if method == "compressed-tensors":
        groups = settings.get("config_groups", {}).values()
        schemes = [group["weights"] for group in groups if group.get("weights")]
        for scheme in schemes:
            check(scheme, {"num_bits": [4, 8], "block_structure": _BLOCKS})
    sizes = {scheme.get("group_size", 128) or -1 for scheme in schemes}
    return Quantization(method, tuple(size for size in sizes if size > 0))


def read_matrix(
    name: str, shape: tuple[int, int], tensors: Tensors, quantization: Quantization
) -> Matrix:
    """Tells the format by the tensors, since a checkpoint may mix several."""
    if "qweight" in tensors and quantization.method in ("awq", "gptq", "gptq_v2"):
        return _awq_or_gptq(name, shape, tensors, quantization)
    key = "weight_packed" if "weight_packed" in tensors else "weight"
    dtype = tensors[key].dtype if key in tensors else None
    if dtype in PLAIN_DTYPES and tensors.keys() == {"weight"}:
        return Matrix(name, shape, tensors)
    if tensors.keys() & {"weight_scale", "weight_scale_inv"}:
        if dtype == torch.float8_e4m3fn:
            return _fp8(name, shape, tensors)
        if dtype == torch.uint8:
            return _fp4(name, shape, tensors, key)
        if dtype in (torch.int32, torch.int8):
            return _compressed_integers(name, shape, tensors, key, quantization)
    found = ", ".join(f"`{key}` of {t.dtype}" for key, t in tensors.items())
    raise ValueError(f"{name} is in no format of {quantization.method}: it has {found}")


def _by_row(name: str, factors: torch.Tensor, rows: int) -> torch.Tensor:
    """Gives each row its own copy of a factor that the whole matrix has."""
    if factors.numel() == 1:
        return factors.reshape(1, 1).expand(rows, 1)
    check_shape(name, factors.shape[:1], [rows])
    return factors.reshape(rows, -1)


def _bits(name: str, words: torch.Tensor, shape: tuple[int, int], axis: int) -> int:
    """Returns the bits at which int32 `words`, packed along `axis`, hold `shape`."""
    for bits in (4, 8):
        logical = list(words.shape)
        logical[axis] *= 32 // bits
        if tuple(logical) == shape:
            return bits
    raise ValueError(
        f"{name} must hold {list(shape)} weights of 4 or 8 bits by the config, "
        f"got {list(words.shape)} words"
    )


def _integers(
    matrix: Matrix, scales: torch.Tensor, bits: int, quantization: Quantization
) -> Matrix:
    """Finds the size of the groups, and drops a `g_idx` that reorders nothing."""
    name, columns, groups = matrix.name, matrix.shape[1], scales.shape[1]
    sizes = [n for n in quantization.group_sizes if math.ceil(columns / n) == groups]
    if groups > 1 and len(sizes) != 1:
        raise ValueError(
            f"{name} has {groups} groups in {columns} columns, which must fit one "
            f"`group_size` of {list(quantization.group_sizes)}"
        )
    for key in matrix.tensors.keys() & {"qzeros", "weight_zero_point"}:
        zeros = matrix.tensors[key]
        rows = len(zeros) * (32 // bits if zeros.dtype == torch.int32 else 1)
        check_shape(f"{name}.{key}", [rows], matrix.shape[:1])
    size = sizes[0] if groups > 1 else columns
    tensors, in_order = dict(matrix.tensors), torch.arange(columns) // size
    for key in tensors.keys() & GROUPS_OF_COLUMNS:
        if torch.equal(tensors[key].long().cpu(), in_order):
            del tensors[key]
        elif not torch.equal(tensors[key].long().cpu().sort().values, in_order):
            # A GPU would pack NaN weights.
            raise ValueError(f"{name}.{key} must put {size} columns in each group")
    block = size if groups > 1 else 32 // bits
    return Matrix(name, matrix.shape, tensors, matrix.format, block, bits)


def _awq_or_gptq(
    name: str, shape: tuple[int, int], tensors: Tensors, quantization: Quantization
) -> Matrix:
    if "scales" not in tensors:
        raise ValueError(f"{name} must have `scales` beside its `qweight`")
    tensors = {key: tensor.t() for key, tensor in tensors.items()}
    axis = 0 if quantization.method == "awq" else 1
    bits = _bits(name, tensors["qweight"], shape, axis)
    check_shape(f"{name}.scales", tensors["scales"].shape[:1], shape[:1])
    matrix = Matrix(name, shape, tensors, quantization.method)
    return _integers(matrix, tensors["scales"], bits, quantization)


def _compressed_integers(
    name: str,
    shape: tuple[int, int],
    tensors: Tensors,
    key: str,
    quantization: Quantization,
) -> Matrix:
    if key == "weight":
        check_shape(name, tensors[key].shape, shape)
    bits = 8 if key == "weight" else _bits(name, tensors[key], shape, 1)
    tensors = {
        key: _by_row(f"{name}.{key}", tensor, shape[0])
        if key == "weight_scale" or tensor.dtype == torch.int8
        else tensor
        for key, tensor in tensors.items()
    }
    matrix = Matrix(name, shape, tensors, "compressed-tensors")
    return _integers(matrix, tensors["weight_scale"], bits, quantization)


def _fp8(name: str, shape: tuple[int, int], tensors: Tensors) -> Matrix:
    check_shape(name, tensors["weight"].shape, shape)
    key = "weight_scale_inv" if "weight_scale_inv" in tensors else "weight_scale"
    if not tensors[key].is_floating_point():  # Bytes would be exponents.
        raise ValueError(f"{name}.{key} must hold floats, got {tensors[key].dtype}")
    scales = tensors[key].float()
    blocks = tuple(math.ceil(size / _FP8_BLOCK) for size in shape)
    if scales.shape == blocks:
        scales = scales.repeat_interleave(_FP8_BLOCK, dim=0)[: shape[0]]
    scales = _by_row(f"{name}.{key}", scales, shape[0])
    block = _FP8_BLOCK if scales.shape[1] > 1 else 1
    return Matrix(name, shape, tensors | {key: scales}, "fp8", block)


def _fp4(name: str, shape: tuple[int, int], tensors: Tensors, key: str) -> Matrix:
    rows, columns = shape
    check_shape(f"{name}.{key}", tensors[key].shape, [rows, columns // 2])
    global_scales = {
        key: _by_row(f"{name}.{key}", tensors[key], rows)
        for key in tensors.keys() & {"weight_scale_2", "weight_global_scale"}
    }
    if global_scales:
        return Matrix(name, shape, tensors | global_scales, "nvfp4", 16)
    return Matrix(name, shape, tensors, "mxfp4", 32)
