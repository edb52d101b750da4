"""Quantized checkpoints, beside transformers on their dequantized weights."""

import copy
import json

import numpy as np
import pytest
import safetensors.torch
import torch

from examples.llama import loader, random_weights, shapes
from examples.llama.tests import models_testing as models
from examples.llama.tests.gguf_testing import save_gguf
from examples.llama.tests.models_testing import DEVICES, PROMPTS
from examples.llama.tests.quantizers_testing import FORMATS, save_tiny_quantized

_SAFETENSORS = [
    *(("biased", format) for format in FORMATS if format != "mxfp4"),
    ("gemma3", "compressed_int4"),
    ("qwen3_moe", "gptq"),
    ("qwen3_moe", "gptq_reordered"),
    ("qwen3_moe", "modelopt"),
    ("gpt_oss", "mxfp4"),
    ("deepseek_v3", "fp8_by_block"),
    ("qwen3_next", "fp8_by_block"),
    ("qwen3_next", "awq"),
]
_WIDE = dict(hidden_size=256, intermediate_size=256, num_attention_heads=8)
_GGUF = {  # The model, the type of most matrices, and that of a few.
    "q4_0": ("llama", {}, "Q4_0", "Q8_0"),
    "q5_0": ("qwen2", {}, "Q5_0", "F16"),
    "q8_0": ("qwen3", dict(head_dim=64), "Q8_0", "BF16"),
    "q4_k_m": ("llama3", dict(mlp_bias=False), "Q4_K", "Q6_K"),
    "q5_k_m": (
        "qwen3_moe",
        dict(mlp_only_layers=[], moe_intermediate_size=256, norm_topk_prob=True),
        "Q5_K",
        "Q6_K",
    ),
}


def assert_logits_agree(path, peer, device, rounds_inputs=False):
    """The CPU quantizes the inputs of each GEMM to 16 bits."""
    logits, answer = models.logits_and_answer(models.load(path, device), PROMPTS[2], 8)
    expected = models.logits_after(peer, PROMPTS[2], answer)
    assert models.errors(logits, expected).max() < 2e-3
    if rounds_inputs:
        return
    model = models.load(path, device, torch.bfloat16)
    models.assert_as_close_in_bfloat16(model, peer, copy.deepcopy(peer).bfloat16())


@pytest.mark.parametrize(("name", "format"), _SAFETENSORS)
@pytest.mark.parametrize("device", DEVICES)
def test_safetensors(tmp_path, name, format, device):
    peer = save_tiny_quantized(tmp_path, name, format)
    # Hopper multiplies inputs of a half type by float8 weights in float8.
    assert_logits_agree(tmp_path, peer, device, device == "cuda" and "fp8" in format)


@pytest.mark.parametrize("case", _GGUF)
@pytest.mark.parametrize("device", DEVICES)
def test_gguf(tmp_path, case, device):
    name, changes, most, few = _GGUF[case]
    models.save_tiny(tmp_path, name, **_WIDE | changes)

    def type_of(name):
        return few if any(x in name for x in ("attn_v", "down", "embd")) else most

    peer = save_gguf(tmp_path, tmp_path / "tiny.gguf", type_of)
    assert_logits_agree(tmp_path / "tiny.gguf", peer, device)


@pytest.mark.parametrize("device", DEVICES)
def test_gates_and_up_projections_of_two_formats(tmp_path, device):
    source, path = models.tiny("llama")[0], tmp_path / "tiny.gguf"
    peer = save_gguf(source, path, lambda name: "Q8_0" if "gate" in name else "F32")
    assert_logits_agree(path, peer, device)


def test_a_gguf_file_on_the_hub(tmp_path, monkeypatch):
    path = tmp_path / "tiny.gguf"
    peer = save_gguf(models.tiny("llama")[0], path, lambda _: "F32")
    files = {("owner/name", "small/tiny.gguf"): str(path)}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *name: files[name])
    assert_logits_agree("owner/name/small/tiny.gguf", peer, "cpu")


def quantization(**changes):
    def edit(config, tensors):
        config["quantization_config"] |= changes

    return edit


_O = "model.layers.0.self_attn.o_proj"
_REFUSED = {
    "`quant_method`": ("awq", quantization(quant_method="bitsandbytes")),
    "`version`": ("awq", quantization(version="gemv")),
    "`bits`": ("gptq", quantization(bits=3)),
    "`checkpoint_format`": ("gptq", quantization(checkpoint_format="marlin")),
    r"`group_size` of \[64\]": ("gptq", quantization(group_size=64)),
    "`weight_block_size`": ("fp8_by_block", quantization(weight_block_size=[64, 64])),
    "`transform_config`": ("compressed_int4", quantization(transform_config={"a": 1})),
    "`quant_algo`": ("modelopt", quantization(quant_algo="W4A8_AWQ")),
    "must not be quantized": (
        "fp8_by_tensor",
        lambda config, _: config.pop("quantization_config"),
    ),
    r"gate_proj must hold \[256, 192\]": (
        "awq",
        lambda config, _: config.update(intermediate_size=256),
    ),
    "o_proj is in no format of fp8": (
        "fp8_by_block",
        lambda _, tensors: tensors.pop(f"{_O}.weight_scale_inv"),
    ),
    "o_proj.*needs `qzeros`": ("awq", lambda _, tensors: tensors.pop(f"{_O}.qzeros")),
    "g_idx must put 32 columns": (
        "gptq",
        lambda _, tensors: tensors[f"{_O}.g_idx"].fill_(-1),
    ),
    "weight_scale_inv must hold floats": (
        "fp8_by_block",
        lambda _, tensors: tensors.update(
            {f"{_O}.weight_scale_inv": torch.full((2, 2), 120, dtype=torch.uint8)}
        ),
    ),
    "no use.*pre_quant_scale": (
        "modelopt",
        lambda _, tensors: tensors.update({f"{_O}.pre_quant_scale": torch.ones(192)}),
    ),
}


@pytest.mark.parametrize("words", _REFUSED)
def test_other_safetensors_are_refused_by_name(tmp_path_factory, words):
    folder = tmp_path_factory.mktemp("tiny")  # Messages may quote its name.
    format, edit = _REFUSED[words]
    save_tiny_quantized(folder, "llama", format, num_hidden_layers=1)
    config = json.loads((folder / "config.json").read_text())
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    edit(config, tensors)
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.torch.save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ValueError, match=words):
        models.load(folder)


_REFUSED_GGUF = {
    "`general.architecture`": lambda w: w.add_string("general.architecture", "phi3"),
    "`expert_count`": lambda writer: writer.add_expert_count(8),
    "`rope.dimension_count`": lambda writer: writer.add_rope_dimension_count(8),
    "`split.count`": lambda writer: writer.add_uint16("split.count", 3),
    "missing.*blk.2": lambda writer: writer.add_block_count(3),
    "no use.*blk.0.attn_q_norm": lambda writer: writer.add_tensor(
        "blk.0.attn_q_norm.weight", np.ones(16, np.float32)
    ),
    "token_embd.weight.*got Q4_1": lambda writer: None,
}


@pytest.mark.parametrize("words", _REFUSED_GGUF)
def test_other_gguf_files_are_refused_by_name(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("tiny") / "tiny.gguf"
    kind = "Q4_1" if "Q4_1" in words else "F16"
    types = {"token_embd.weight": kind}
    source, _ = models.tiny("llama")
    save_gguf(source, path, lambda name: types.get(name, "F32"), _REFUSED_GGUF[words])
    with pytest.raises(ValueError, match=words):
        models.load(path)


@pytest.mark.parametrize("format", random_weights.FORMATS)
@pytest.mark.parametrize("columns", [512, 576])
@pytest.mark.parametrize("device", DEVICES)
def test_random_weights_are_like_plain_ones(format, columns, device):
    config = models.settings_of("llama")
    checkpoint = random_weights.RandomWeights(config, device, torch.float32, format)
    matrix = checkpoint.matrix("up_proj", (256, columns))
    weights = matrix.plain(torch.float32).pack()
    stored = format.removesuffix("_m")
    assert matrix.format == stored or (stored.endswith("_k") and columns % 256)
    assert weights.shape == (256, columns)
    assert 0.018 < weights.std() < 0.024
    assert abs(weights.mean()) < 5e-4


@pytest.mark.parametrize(
    ("shape", "format"),
    [
        ("llama3.2-1b", "q4_k_m"),
        ("llama3-8b", "gptq"),
        ("qwen3-30b-a3b", "fp8"),
        ("gpt-oss-20b", "mxfp4"),
        ("deepseek-v2-lite", None),
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_a_cut_of_each_shape_runs(shape, format, device):
    config = shapes.config_of(shape)
    config.num_hidden_layers, config.vocab_size = 1, 256
    config.intermediate_size = min(config.intermediate_size, 1024)
    config.num_local_experts, config.first_k_dense_replace = 8, 0
    checkpoint = random_weights.RandomWeights(config, device, torch.bfloat16, format)
    model = loader.load(checkpoint, device, torch.bfloat16)
    logits, _ = models.logits_and_answer(model, PROMPTS[2], 3)
    assert 0.5 < logits.std() < 2
    assert len(models.generate(model, PROMPTS, 4)[2]) == 4
