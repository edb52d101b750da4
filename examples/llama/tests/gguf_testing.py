"""Writes a folder as llama.cpp's converter does, with the gguf package."""

import re

import gguf
import numpy as np
import torch
import transformers

from examples.llama.tests import models_testing as models
from examples.llama.tests.quantizers_testing import peer_of

_ARCHITECTURES = {name: kind for kind, name in gguf.MODEL_ARCH_NAMES.items()}


def _quantized(weight, type):
    """The package cannot quantize to K-quants, so those get random blocks."""
    if not type.name.endswith("_K"):
        return gguf.quantize(weight, type)
    shape = gguf.quant_shape_to_byte_shape(weight.shape, type)
    data = np.random.default_rng(weight.size).integers(0, 256, shape, np.uint8)
    halves = data.reshape(-1, gguf.GGML_QUANT_SIZES[type][1]).view(np.float16)
    if type.name == "Q6_K":
        halves[:, -1] = 6e-5
    else:
        halves[:, :2] = (3e-4, 2.25e-3) if type.name == "Q4_K" else (1.5e-4, 2.3e-3)
    return data


def _add_settings(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    if size := getattr(config, "head_dim", None):
        writer.add_key_length(size)
        writer.add_value_length(size)
    if config.model_type == "qwen3_moe":
        writer.add_expert_count(config.num_experts)
        writer.add_expert_used_count(config.num_experts_per_tok)
        writer.add_expert_feed_forward_length(config.moe_intermediate_size)
    rope = config.rope_parameters
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    if rope["rope_type"] == "llama3":
        scaled, _ = transformers.ROPE_INIT_FUNCTIONS["llama3"](config)
        plain = rope["rope_theta"] ** -(torch.arange(0, size, 2) / size)
        writer.add_tensor("rope_freqs.weight", (plain / scaled).numpy())


def add_tokenizer(writer, source):
    """Is for byte-level BPE, as SmolLM2's."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    tokens = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    special = tokenizer.added_tokens_decoder
    writer.add_token_types([3 if i in special else 1 for i in range(len(tokens))])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def save_gguf(source, path, type_of, change=lambda writer: None):
    """`type_of` names each matrix's type. Returns the peer of the dequantized weights."""
    config = transformers.AutoConfig.from_pretrained(source)
    architecture = config.model_type.replace("_", "")
    names = gguf.TensorNameMap(_ARCHITECTURES[architecture], config.num_hidden_layers)
    writer = gguf.GGUFWriter(path, architecture)
    _add_settings(writer, config)

    stacks, dequantized = {}, {}
    for name, tensor in sorted(models.read_tensors(source).items()):
        own = names.get_name(
            re.sub(r"experts\.\d", "experts", name), (".weight", ".bias")
        )
        is_matrix = tensor.dim() == 2 and "gate_inp" not in own
        type = gguf.GGMLQuantizationType[type_of(own) if is_matrix else "F32"]
        data = _quantized(tensor.float().numpy(), type)
        dequantized[name] = torch.tensor(gguf.dequantize(data, type))
        if architecture == "llama" and re.search("attn_[qk]", own):
            halves = data.reshape(-1, 2, config.head_dim // 2, *data.shape[1:])
            data = halves.swapaxes(1, 2).reshape(data.shape)
        stacks.setdefault((own, type), []).append(data)
    for (own, type), parts in stacks.items():
        data = np.stack(parts) if "_exps" in own else parts[0]
        writer.add_tensor(own, data, raw_dtype=type)

    change(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return peer_of(config, dequantized)
