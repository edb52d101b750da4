"""A checkpoint as transformers saves it: config.json and safetensors."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import safetensors.torch
import torch
import transformers

from examples.llama import config, formats
from examples.llama.checkpoint import Checkpoint, refuse
from examples.llama.formats import Tensors
from examples.llama.matrix import Matrix

_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_EMBEDDING, _HEAD = "model.embed_tokens.weight", "lm_head.weight"
_STACK = re.compile(r"(.*\.experts)\.(gate_up_proj|down_proj)(|_bias|_blocks|_scales)")
_IN_STACK = {
    "": "weight",
    "_bias": "bias",
    "_blocks": "weight_packed",
    "_scales": "weight_scale",
}


def _shards(index: Path) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError) as error:
        raise ValueError(f"{index} must hold a `weight_map`: {error}") from error


def download(model: str) -> Path:
    """Returns the folder of a model on the hub, with the files that we read."""
    files = ["*.json", "*.jinja", "*.model", "merges.txt", _SINGLE]
    folder = Path(huggingface_hub.snapshot_download(model, allow_patterns=files))
    if not (folder / _SINGLE).exists() and (folder / _INDEX).exists():
        shards = _shards(folder / _INDEX)
        huggingface_hub.snapshot_download(
            model, revision=folder.name, allow_patterns=shards
        )
    return folder


def _read_files(folder: Path) -> Tensors:
    """Maps the files that transformers would read, and no others."""
    if (folder / "adapter_config.json").exists():
        raise ValueError("adapter_config.json names an adapter: merge it, or move it")
    if (folder / _SINGLE).exists():
        files = [_SINGLE]
    elif (folder / _INDEX).exists():
        files = _shards(folder / _INDEX)
    else:
        raise ValueError(f"{folder} has neither {_SINGLE} nor {_INDEX}")
    tensors: Tensors = {}
    for file in files:
        shard = safetensors.torch.load_file(folder / file)
        refuse(shard.keys() & tensors.keys(), f"are in {file} and in another shard")
        tensors |= shard
    return tensors


def _respelled(name: str, tensor: torch.Tensor, model_type: str) -> Tensors:
    """Names a text model's weights as if it had no vision, and unstacks experts."""
    name = name.removeprefix("language_model.").replace(".language_model.", ".")
    if name.endswith("rotary_emb.inv_freq"):  # It follows from the config.
        return {}
    if not (stack := _STACK.fullmatch(name)):
        return {name: tensor}
    experts, projection, suffix = stack.groups()
    if suffix == "_blocks":
        tensor = tensor.flatten(2)
    elif not suffix and model_type == "gpt_oss":
        tensor = tensor.mT
    key = f"{projection}.{_IN_STACK[suffix]}"
    return {f"{experts}.{i}.{key}": expert for i, expert in enumerate(tensor)}


class Folder(Checkpoint):
    """Gives each tensor up as it is read, so that its file can be unmapped."""

    def __init__(self, path: Path, settings: config.Config) -> None:
        self.path, self.config = path, settings
        scheme = getattr(settings, "quantization_config", None)
        self._quantization = formats.read_quantization(scheme) if scheme else None
        self._tensors: Tensors = {}
        for name, tensor in _read_files(path).items():
            respelled = _respelled(name, tensor, self.config.model_type)
            refuse([n for n in respelled if n in self._tensors], "have two spellings")
            self._tensors |= respelled
        if self.config.tie_word_embeddings and _HEAD in self._tensors:
            self._tie()

    def _tie(self) -> None:
        """As in transformers, a head that differs outweighs the config."""
        head = self._tensors[_HEAD]
        embedding = self._tensors.setdefault(_EMBEDDING, head)
        if embedding.dtype == head.dtype and torch.equal(embedding, head):
            del self._tensors[_HEAD]

    def _keys(self, name: str) -> list[str]:
        return [key for key in formats.STORED if f"{name}.{key}" in self._tensors]

    def has(self, name: str) -> bool:
        return bool(self._keys(name))

    def tensor(self, name: str, shape: Sequence[int]) -> torch.Tensor:
        if name not in self._tensors:
            raise ValueError(f"a weight is missing, by the config: {name}")
        return self._tensors.pop(name)

    def matrix(self, name: str, shape: tuple[int, int]) -> Matrix:
        if not (self._quantization and self.has(name)):
            return Matrix(name, shape, {"weight": self.tensor(f"{name}.weight", shape)})
        tensors = {key: self._tensors.pop(f"{name}.{key}") for key in self._keys(name)}
        return formats.read_matrix(name, shape, tensors, self._quantization)

    def unread(self) -> Collection[str]:
        if not self._quantization:
            return list(self._tensors)
        return [
            name
            for name, tensor in self._tensors.items()
            if name.rpartition(".")[2] not in formats.UNUSED
            # AutoGPTQ gave a bias of zeros to the layers that have none.
            and not (name.endswith("_proj.bias") and not tensor.any())
        ]

    def tokenizer(self) -> Any:
        auto = transformers.AutoTokenizer
        return auto.from_pretrained(self.path, trust_remote_code=False)

    def decoding(self) -> config.Decoding:
        return config.read_decoding(self.path)
