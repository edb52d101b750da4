"""A Llama-family model's shape and weights, from files or at random."""

import dataclasses
import json
from collections.abc import Callable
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
    window: int | None = None  # How many of the last tokens attention sees.


SHAPES = {
    "smollm2-135m": Shape(49152, 576, 1536, 30, 9, 3, 64, True, {"rope_theta": 1e5}),
    "llama3-8b": Shape(128256, 4096, 14336, 32, 32, 8, 128, False, {"rope_theta": 5e5}),
}

_SUPPORTED: dict[str, list[object]] = {
    "model_type": ["llama", "mistral", "qwen2"],
    "hidden_act": ["silu"],
    "use_sliding_window": [None, False],
    "quantization_config": [None],
}


def find(model: str) -> Path:
    """Returns the folder `model`, or else that of a download from the hub."""
    if Path(model).is_dir():
        return Path(model)
    files = ["*.json", "*.jinja", "*.model", "model*.safetensors"]
    return Path(huggingface_hub.snapshot_download(model, allow_patterns=files))


def read_shape(folder: Path) -> Shape:
    config = json.loads((folder / "config.json").read_bytes())
    for key, known in _SUPPORTED.items():
        if config.get(key) not in known:
            raise ValueError(f"`{key}` must be one of {known}, got {config.get(key)}")
    heads = config["num_attention_heads"]
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    is_mistral = config["model_type"] == "mistral"
    return Shape(
        vocabulary=config["vocab_size"],
        hidden=config["hidden_size"],
        intermediate=config["intermediate_size"],
        layers=config["num_hidden_layers"],
        heads=heads,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=config.get("head_dim") or config["hidden_size"] // heads,
        tied=config.get("tie_word_embeddings", False),
        rope={"rope_theta": config.get("rope_theta", 1e4), **rope},
        epsilon=config["rms_norm_eps"],
        window=config.get("sliding_window") if is_mistral else None,
    )


def read_stop_tokens(folder: Path) -> set[int]:
    stops = set()
    for path in {*folder.glob("config.json"), *folder.glob("generation_config.json")}:
        ids = json.loads(path.read_bytes()).get("eos_token_id")
        stops |= set(ids) if isinstance(ids, list) else {ids}
    return stops - {None}


def read_weights(
    folder: Path, device: str, dtype: torch.dtype, part: Part = lambda _, whole: whole
) -> Weights:
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise ValueError(f"{folder} has no model*.safetensors")
    return {
        name: part(name, tensor).to(device, dtype, copy=True)
        for file in files
        for name, tensor in safetensors.torch.load_file(file).items()
    }


def random_weights(
    shape: Shape, device: str, dtype: torch.dtype, part: Part = lambda _, whole: whole
) -> Weights:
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
    sizes = {"model.embed_tokens": [shape.vocabulary, hidden], "model.norm": [hidden]}
    if not shape.tied:
        sizes["lm_head"] = [shape.vocabulary, hidden]
    for i in range(shape.layers):
        sizes |= {f"model.layers.{i}.{name}": size for name, size in layer.items()}
    weights = {}
    for name, size in sizes.items():
        whole = torch.empty(size, device=device, dtype=dtype)
        whole.normal_(mean=1 if len(size) == 1 else 0, std=0.02)
        weights[f"{name}.weight"] = part(f"{name}.weight", whole).clone()
    return weights
