"""A checkpoint as llama.cpp's converter writes it: one GGUF file."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from examples.llama.checkpoint import Checkpoint, check_shape
from examples.llama.config import Config, Decoding, check
from examples.llama.matrix import Matrix

FORMATS = {  # The weights and the bytes in each one's block.
    "q4_0": (32, 18),
    "q5_0": (32, 22),
    "q8_0": (32, 34),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
}
_PLAIN = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
_ARCHITECTURES = {  # With each one's `model_type`.
    "llama": "llama",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
    "qwen3moe": "qwen3_moe",
}
# An architecture's keys, with their names in transformers.
SIZES = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
}
_EXPERTS = {
    "expert_count": "num_experts",
    "expert_used_count": "num_experts_per_tok",
    "expert_feed_forward_length": "moe_intermediate_size",
}
_ROPE = {
    "rope.freq_base": "rope_theta",
    "rope.scaling.type": "rope_type",
    "rope.scaling.factor": "factor",
    "rope.scaling.original_context_length": "original_max_position_embeddings",
}


def _config(model_type: str, keys: dict[str, Any], **settings: Any) -> Config:
    """Translates an architecture's keys. Any that we do not know could matter."""
    required = SIZES
    if model_type == "qwen3_moe":
        required = SIZES | _EXPERTS
        settings["norm_topk_prob"] = True
    if missing := required.keys() - keys.keys():
        raise ValueError(f"the file must have the keys {sorted(missing)}")
    settings |= {name: keys.pop(key) for key, name in required.items()}

    heads = settings["num_attention_heads"]
    size = keys.pop("attention.key_length", settings["hidden_size"] // heads)
    settings["head_dim"] = size
    settings["num_key_value_heads"] = keys.pop("attention.head_count_kv", heads)

    rope = {name: keys.pop(key) for key, name in _ROPE.items() if key in keys}
    kind = rope.get("rope_type", "linear" if "factor" in rope else "none")
    rope["rope_type"] = "default" if kind == "none" else kind
    settings["rope_parameters"] = {"rope_theta": 1e4} | rope

    implied: dict[str, list[object]] = {key: [None] for key in keys}
    implied["attention.value_length"] = implied["rope.dimension_count"] = [None, size]
    implied["vocab_size"] = [None, settings["vocab_size"]]
    implied["attention.causal"] = [None, True]
    implied["expert_count"] = implied["expert_used_count"] = [None, 0]
    implied["rope.scaling.finetuned"] = [None, False, True]
    check(keys, implied)
    return transformers.AutoConfig.for_model(model_type, **settings)


class GgufFile(Checkpoint):
    def __init__(self, path: Path) -> None:
        import gguf  # Nothing else needs the package.

        self.path = path
        reader = gguf.GGUFReader(path, "c")  # torch wants its memory to be writable.
        if reader.byte_order != "I":
            raise ValueError("the file must have this machine's byte order")
        self._keys = {
            key: field.contents()
            for key, field in reader.fields.items()
            if not (key.startswith("tokenizer.") and len(field.data) > 1)
        }
        known: dict[str, list[Any]] = {
            "general.architecture": list(_ARCHITECTURES),
            "general.type": [None, "model"],
            "split.count": [None, 0, 1],
        }
        check(self._keys, known)
        self._tensors = {tensor.name: tensor for tensor in reader.tensors}
        self._unread = set(self._tensors)

        name = self._keys["general.architecture"]
        keys = {
            key.removeprefix(f"{name}."): value
            for key, value in self._keys.items()
            if key.startswith(f"{name}.")
        }
        self.config = _config(
            _ARCHITECTURES[name],
            keys,
            vocab_size=len(self._read("token_embd.weight")[1]),
            tie_word_embeddings="output.weight" not in self._tensors,
            attention_bias="blk.0.attn_output.bias" in self._tensors,
        )
        if "rope_freqs.weight" in self._tensors:  # Llama 3's scaling, worked out.
            self.config.gguf_rope_freqs = self._read("rope_freqs.weight")[1].tolist()
        architecture = gguf.MODEL_ARCH[name.upper()]
        self._names = gguf.TensorNameMap(architecture, self.config.num_hidden_layers)

    def _read(self, name: str) -> tuple[str | None, torch.Tensor]:
        """Returns a tensor's format and bytes, or None and its values."""
        if name not in self._tensors:
            raise ValueError(f"a weight is missing, by the config: {name}")
        self._unread.discard(name)
        tensor = self._tensors[name]
        kind, data = tensor.tensor_type.name.lower(), torch.from_numpy(tensor.data)
        if kind in _PLAIN:
            return None, data.view(_PLAIN[kind])
        if kind not in FORMATS:
            known = ", ".join([*_PLAIN, *FORMATS]).upper()
            raise ValueError(f"{name} must be one of {known}, got {kind.upper()}")
        return kind, data

    def _find(self, name: str) -> tuple[str | None, torch.Tensor]:
        """The same by the name in transformers, and in its order of rows."""
        expert = re.search(r"(?<=\.experts)\.(\d+)", name)
        stack = name.replace(f".experts{expert[0]}", ".experts") if expert else name
        own = self._names.get_name(stack, (".weight", ".bias")) or name
        kind, data = self._read(own)
        if expert:
            check_shape(own, data.shape[:1], [self.config.num_experts])
            return kind, data[int(expert[1])]
        if self.config.model_type == "llama" and re.search(r"\.attn_[qk]\.", own):
            # The two rows that RoPE pairs are neighbours here, and not a half apart.
            pairs = data.unflatten(0, (-1, self.config.head_dim // 2, 2))
            return kind, pairs.transpose(1, 2).flatten(0, 2)
        return kind, data

    def has(self, name: str) -> bool:
        return f"{self._names.get_name(name)}.weight" in self._tensors

    def tensor(self, name: str, shape: Sequence[int]) -> torch.Tensor:
        return self._find(name)[1]

    def matrix(self, name: str, shape: tuple[int, int]) -> Matrix:
        kind, data = self._find(f"{name}.weight")
        if kind is None:
            return Matrix(name, shape, {"weight": data})
        values, size = FORMATS[kind]
        check_shape(name, [*data.shape[:-1], data.shape[-1] // size * values], shape)
        return Matrix(name, shape, {"blocks": data}, kind, values)

    def unread(self) -> Collection[str]:
        return self._unread

    def tokenizer(self) -> Any:
        auto = transformers.AutoTokenizer
        return auto.from_pretrained(self.path.parent, gguf_file=self.path.name)

    def decoding(self) -> Decoding:
        keys = [f"tokenizer.ggml.{end}_token_id" for end in ("eos", "eot", "eom")]
        return Decoding(frozenset(self._keys[key] for key in keys if key in self._keys))
