"""The tensors that a checkpoint stores for a matrix, in each format that we take from vLLM."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from infini import ops


@dataclasses.dataclass(frozen=True)
class Stored:
    """One tensor. An element stands for `rows` x `columns` weights, where None is all."""

    dtype: torch.dtype | None  # None is the model's.
    rows: int | None = 1
    columns: int | None = 1
    is_transposed: bool = False

    def shape(self, rows: int, columns: int) -> tuple[int, int]:
        n, k = -(-rows // (self.rows or rows)), -(-columns // (self.columns or columns))
        return (k, n) if self.is_transposed else (n, k)


@dataclasses.dataclass(frozen=True)
class Format:
    name: str  # As `pack_weight` has it.
    tensors: Mapping[str, Stored]
    unread: Sequence[str] = ()  # What else a checkpoint may hold.
    bits: int | None = None
    allow_float8: bool = False

    def splits(self, rows: Sequence[int], columns: Sequence[int]) -> bool:
        """Says whether cuts after so many rows and columns leave each element whole."""
        return not any(
            size % (step or 1)
            for stored in self.tensors.values()
            for sizes, step in [(rows, stored.rows), (columns, stored.columns)]
            for size in sizes
        )

    def pack(
        self, tensors: Mapping[str, torch.Tensor], shards: Sequence[int]
    ) -> torch.nn.Parameter:
        """Packs a matrix or a stack, whose rows are those of `shards` in turn."""
        named: dict[str, Any] = dict(tensors)
        for name, stored in self.tensors.items():
            if stored.rows is None:  # Each shard has a scale of its own.
                scales = named[name]
                counts = torch.tensor(shards, device=scales.device)
                named[name] = scales.repeat_interleave(counts, dim=-1)[..., None]
        if self.name == "mxfp4":  # vLLM has renamed it.
            named["weight_packed"] = named.pop("weight")
        packed = ops.pack_weight(self.name, bits=self.bits, **named)
        return torch.nn.Parameter(packed, requires_grad=False)


PLAIN = Format("plain", {"weight": Stored(None)})

MXFP4_GROUP = 32
_MXFP4 = Format(
    "mxfp4",
    {
        "weight": Stored(torch.uint8, columns=2),
        "weight_scale": Stored(torch.uint8, columns=MXFP4_GROUP),
    },
)


def _group(size: int | None) -> int | None:
    return None if size == -1 else size


def _awq(config: Any) -> Format | None:
    word, group = 32 // config.weight_bits, _group(config.group_size)
    tensors = {
        "qweight": Stored(torch.int32, word, 1, is_transposed=True),
        "qzeros": Stored(torch.int32, word, group, is_transposed=True),
        "scales": Stored(None, 1, group, is_transposed=True),
    }
    return (
        Format("awq", tensors, bits=config.weight_bits) if config.zero_point else None
    )


def _gptq(config: Any) -> Format | None:
    if config.desc_act or not config.is_sym or config.weight_bits not in (4, 8):
        return None
    tensors = {
        "qweight": Stored(torch.int32, 1, 32 // config.weight_bits, is_transposed=True),
        "scales": Stored(None, 1, _group(config.group_size), is_transposed=True),
    }
    return Format("gptq", tensors, ["qzeros", "g_idx"], config.weight_bits)


def _float8(name: str, scale: Stored, allow_float8: bool) -> Format:
    tensors = {"weight": Stored(torch.float8_e4m3fn), name: scale}
    return Format("fp8", tensors, ["input_scale"], allow_float8=allow_float8)


_FLOAT8_SCALES = {
    "tensor": Stored(torch.float32, None, None),
    "channel": Stored(torch.float32, 1, None),
    "block": Stored(torch.float32, 128, 128),
}


def _fp8(config: Any) -> Format | None:
    if config.weight_block_size is None:
        return _float8("weight_scale", _FLOAT8_SCALES["tensor"], True)
    if list(config.weight_block_size) != [128, 128]:
        return None
    return _float8("weight_scale_inv", _FLOAT8_SCALES["block"], True)


def _compressed(weights: Any, inputs: Any, is_packed: bool) -> Format | None:
    if weights.type == "float" and weights.num_bits == 8:
        scale = _FLOAT8_SCALES.get(weights.strategy)
        if not scale or list(weights.block_structure or [128, 128]) != [128, 128]:
            return None
        return _float8("weight_scale", scale, inputs is not None)
    is_plain = weights.strategy in ("group", "channel") and weights.actorder != "group"
    is_integer = weights.type == "int" and weights.num_bits in (4, 8)
    if not (is_plain and is_integer and is_packed and inputs is None):
        return None
    word, group = 32 // weights.num_bits, _group(weights.group_size)
    tensors = {
        "weight_packed": Stored(torch.int32, 1, word),
        "weight_scale": Stored(None, 1, group),
    }
    if not weights.symmetric:
        tensors["weight_zero_point"] = Stored(torch.int32, word, group)
    return Format("compressed-tensors", tensors, ["weight_shape"], weights.num_bits)


def of_method(method: Any, layer: Any, prefix: str) -> Format | None:
    """Returns the format that vLLM's own method would load, if we take it.

    Methods go by their exact class, since a subclass may store or compute anything.
    """
    match type(method).__name__:
        case "UnquantizedLinearMethod" | "UnquantizedFusedMoEMethod":
            return PLAIN
        case "AutoAWQLinearMethod" | "AutoAWQMarlinLinearMethod" | "AutoAWQMoEMethod":
            return _awq(method.quant_config)
        case "AutoGPTQLinearMethod" | "AutoGPTQMoEMethod":
            return _gptq(method.quant_config)
        case "Fp8LinearMethod" | "Fp8MoEMethod":
            return _fp8(method.quant_config)
        case "GptOssMxfp4MoEMethod":
            return _MXFP4
        case "CompressedTensorsLinearMethod":
            scheme = method.quantization_config.get_scheme_dict(layer, prefix)
            if not (scheme and scheme.get("weights")):
                return None
            is_packed = scheme["format"] == "pack-quantized"
            return _compressed(
                scheme["weights"], scheme.get("input_activations"), is_packed
            )
        case (
            "CompressedTensorsW8A8Fp8MoEMethod"
            | "CompressedTensorsWNA16MoEMethod"
            | "CompressedTensorsWNA16MarlinMoEMethod"
        ):
            return _compressed(method.weight_quant, method.input_quant, True)
    return None


def unread_parameter() -> torch.nn.Parameter:
    """Returns a place for a tensor that vLLM's loader must find and we do not read."""
    parameter = torch.nn.Parameter(torch.empty(0), requires_grad=False)
    parameter.weight_loader = lambda *args, **kwargs: True  # type: ignore[attr-defined]
    return parameter
