"""A Llama-family model's shape and weights, from files or at random."""

import dataclasses
import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch

Weights = dict[str, torch.Tensor]  # By their names in transformers.
Part = Callable[[str, torch.Tensor], torch.Tensor]  # Picks what to keep of a weight.


@dataclasses.dataclass(frozen=True)
class Shape:
    vocabulary: int
    hidden: int
    intermediate: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    tied: bool  # Whether the embedding also gives the logits.
    rope: dict[str, Any]
    epsilon: float = 1e-5
    # How many of the last tokens attention sees, in the layers where that is not all.
    windows: dict[int, int] = dataclasses.field(default_factory=dict)
    biased: tuple[str, ...] = ()  # The projections of a layer that have a bias.


SHAPES = {
    "smollm2-135m": Shape(49152, 576, 1536, 30, 9, 3, 64, True, {"rope_theta": 1e5}),
    "llama3-8b": Shape(128256, 4096, 14336, 32, 32, 8, 128, False, {"rope_theta": 5e5}),
}

_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_EMBEDDING, _HEAD = "model.embed_tokens.weight", "lm_head.weight"
_DTYPES = (torch.bfloat16, torch.float16, torch.float32, torch.float64)


def _sizes(shape: Shape) -> dict[str, list[int]]:
    """Returns the size of each weight that the model has."""
    hidden, inner = shape.hidden, shape.intermediate
    q, kv = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    layer = {
        "input_layernorm": [hidden],
        "self_attn.q_proj": [q, hidden],
        "self_attn.k_proj": [kv, hidden],
        "self_attn.v_proj": [kv, hidden],
        "self_attn.o_proj": [hidden, q],
        "post_attention_layernorm": [hidden],
        "mlp.gate_proj": [inner, hidden],
        "mlp.up_proj": [inner, hidden],
        "mlp.down_proj": [hidden, inner],
    }
    sizes = {_EMBEDDING: [shape.vocabulary, hidden], "model.norm.weight": [hidden]}
    if not shape.tied:
        sizes[_HEAD] = [shape.vocabulary, hidden]
    for i in range(shape.layers):
        for name, size in layer.items():
            sizes[f"model.layers.{i}.{name}.weight"] = size
            if name in shape.biased:
                sizes[f"model.layers.{i}.{name}.bias"] = size[:1]
    return sizes


def _shards(index: Path) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError) as error:
        raise ValueError(f"{index} must hold a `weight_map`: {error}") from error


def find(model: str) -> Path:
    """Returns the folder `model`, or else that of a download from the hub."""
    if Path(model).is_dir():
        return Path(model)
    files = ["*.json", "*.jinja", "*.model", "merges.txt", _SINGLE]
    folder = Path(huggingface_hub.snapshot_download(model, allow_patterns=files))
    if not (folder / _SINGLE).exists() and (folder / _INDEX).exists():
        shards = _shards(folder / _INDEX)
        huggingface_hub.snapshot_download(
            model, revision=folder.name, allow_patterns=shards
        )
    return folder


def _read_files(folder: Path) -> Weights:
    """Maps the files that transformers would read, and no others."""
    if (folder / "adapter_config.json").exists():
        raise ValueError("adapter_config.json names an adapter: merge it, or move it")
    if (folder / _SINGLE).exists():
        files = [_SINGLE]
    elif (folder / _INDEX).exists():
        files = _shards(folder / _INDEX)
    else:
        raise ValueError(f"{folder} has neither {_SINGLE} nor {_INDEX}")
    weights: Weights = {}
    for file in files:
        shard = safetensors.torch.load_file(folder / file)
        _refuse(shard.keys() & weights.keys(), f"are in {file} and in another shard")
        weights |= shard
    # Older checkpoints hold these, which follow from the config.
    return {k: v for k, v in weights.items() if not k.endswith("rotary_emb.inv_freq")}


def _refuse(names: Collection[str], fault: str) -> None:
    if names:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        raise ValueError(f"these weights {fault}: {', '.join(sorted(names)[:3])}{more}")


def read_weights(
    folder: Path,
    shape: Shape,
    device: str,
    dtype: torch.dtype,
    part: Part = lambda _, whole: whole,
) -> Weights:
    weights = _read_files(folder)
    if shape.tied and _HEAD in weights:
        head = weights.pop(_HEAD)
        # As in transformers, a head of its own outweighs the flag.
        if not torch.equal(weights.setdefault(_EMBEDDING, head), head):
            weights[_HEAD] = head
            shape = dataclasses.replace(shape, tied=False)
    sizes = _sizes(shape)
    _refuse(sizes.keys() - weights.keys(), "are missing, by config.json")
    _refuse(weights.keys() - sizes.keys(), "have no use, by config.json")
    for name, weight in weights.items():
        if list(weight.shape) != sizes[name]:
            raise ValueError(
                f"{name} must be {sizes[name]} by config.json, got {list(weight.shape)}"
            )
        if weight.dtype not in _DTYPES:
            raise ValueError(f"{name} must not be quantized, got {weight.dtype}")
    # One at a time, so that each file is unmapped once it has been copied.
    return {
        name: part(name, weights.pop(name)).to(device, dtype, copy=True)
        for name in list(weights)
    }


def random_weights(
    shape: Shape, device: str, dtype: torch.dtype, part: Part = lambda _, whole: whole
) -> Weights:
    weights = {}
    for name, size in _sizes(shape).items():
        whole = torch.empty(size, device=device, dtype=dtype)
        whole.normal_(mean=1 if name.endswith("norm.weight") else 0, std=0.02)
        weights[name] = part(name, whole).clone()
    return weights
