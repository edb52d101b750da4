"""A folder runs as the model that transformers loads from it, or is refused."""

import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers

from examples.llama import config
from examples.llama.engine import Engine
from examples.llama.sampling import Sampling
from examples.llama.scheduler import Limits
from examples.llama.tests import models_testing as models
from examples.llama.tests.models_testing import DEVICES, LLAMA3_ROPE, PROMPTS


def settings(file="config.json", without=(), **added):
    """Returns an edit of a file of settings."""

    def edit(folder):
        old = json.loads((folder / file).read_text())
        kept = {key: value for key, value in old.items() if key not in without}
        (folder / file).write_text(json.dumps(kept | added))

    return edit


def decoding(**added):
    return settings("generation_config.json", **added)


def weights(change):
    """Returns an edit that changes the weights, and saves them as one shard."""

    def edit(folder):
        index = folder / "model.safetensors.index.json"
        tensors = models.read_tensors(folder)
        change(tensors)
        safetensors.torch.save_file(tensors, folder / "tuned.safetensors")
        names = dict.fromkeys(tensors, "tuned.safetensors")
        index.write_text(json.dumps({"metadata": {}, "weight_map": names}))

    return edit


def with_weight(name, tensor):
    return weights(lambda tensors: tensors.update({name: tensor}))


def stray(*files):
    def edit(folder):
        for file in files:
            safetensors.torch.save_file({_NORM: -torch.ones(96)}, folder / file)

    return edit


def single_file_beside_shards(folder):
    with_weight(_NORM, -torch.ones(96))(folder)
    (folder / "tuned.safetensors").rename(folder / "model.safetensors")


def weight_in_two_shards(folder):
    stray("extra.safetensors")(folder)
    index = folder / "model.safetensors.index.json"
    names = json.loads(index.read_text())["weight_map"] | {_NORM: "extra.safetensors"}
    settings(index.name, weight_map=names)(folder)


def no_generation_config(folder):
    (folder / "generation_config.json").unlink()
    settings(eos_token_id=_MANY_STOPS, repetition_penalty=1.5)(folder)


_NORM, _HEAD = "model.norm.weight", "lm_head.weight"
_LINEAR = dict(type="linear", factor=4.0)
_ALTERNATING = ["sliding_attention", "full_attention"]
_MANY_STOPS = list(range(0, 200, 5))
_RUN = {
    "added_scaling": ("llama3", settings(rope_scaling=_LINEAR)),
    "added_theta": ("llama", settings(rope_theta=50.0)),
    "older_rope": (
        "llama",
        settings(
            without=["rope_parameters"], rope_theta=50.0, rope_scaling=LLAMA3_ROPE
        ),
    ),
    "older_theta": ("llama", settings(without=["rope_parameters"], rope_theta=50.0)),
    "defaults": ("llama", settings(without=["rms_norm_eps", "hidden_act", "head_dim"])),
    "mistral_layers": ("mistral", settings(layer_types=_ALTERNATING)),
    "qwen2_layers": ("layered", settings(layer_types=_ALTERNATING)),
    "older_qwen2": ("layered", settings(without=["layer_types"])),
    "unused_window": (
        "layered",
        settings(without=["layer_types"], use_sliding_window=False),
    ),
    "tied_with_a_head": ("mistral", settings(tie_word_embeddings=True)),
    "tied_to_the_head": (
        "llama",
        weights(lambda w: w.update({_HEAD: w.pop("model.embed_tokens.weight")})),
    ),
    "stored_frequencies": (
        "llama",
        with_weight("model.layers.0.self_attn.rotary_emb.inv_freq", torch.ones(8)),
    ),
    "stray_files": (
        "llama",
        stray(
            "consolidated.safetensors",
            "adapter_model.safetensors",
            "model-00009-of-00009.safetensors",
            "model.fp16.safetensors",
        ),
    ),
    "stale_shards": ("llama", with_weight(_NORM, -torch.ones(96))),
    "single_file": ("llama", single_file_beside_shards),
    "older_yarn": (
        "qwen2",
        settings(rope_scaling=dict(type="yarn", factor=4.0)),
    ),
    "implied_yarn_factor": (
        "deepseek_lite",
        settings(rope_parameters=models.YARN | dict(factor=None)),
    ),
    "draft_layer": (
        "deepseek_lite",
        with_weight("model.layers.2.eh_proj.weight", torch.ones(96, 192)),
    ),
    "draft_head": ("qwen3_next", with_weight("mtp.fc.weight", torch.ones(96, 192))),
    "stops": ("llama", decoding(eos_token_id=_MANY_STOPS)),
    "overridden_stops": ("llama", settings(eos_token_id=_MANY_STOPS)),
    "no_generation_config": ("llama", no_generation_config),
    "sampling": ("llama", decoding(do_sample=True, temperature=0.6, num_beams=1)),
}


def assert_answers_as_transformers(folder, device="cpu"):
    prompt = PROMPTS[2]
    peer = transformers.AutoModelForCausalLM.from_pretrained(folder)
    expected = peer.generate(torch.tensor([prompt]), max_new_tokens=24, do_sample=False)
    stops, penalty = config.read_decoding(folder)
    sampling = Sampling(repetition_penalty=penalty)
    engine = Engine(models.load(folder, device), Limits(1, 64), sampling)
    answer = engine.submit(prompt, 24, stops).answer
    list(engine.run())
    assert prompt + answer == expected[0].tolist()
    return answer


@pytest.mark.parametrize("case", _RUN)
def test_an_edited_folder_gives_the_tokens_of_transformers(tmp_path, case):
    name, edit = _RUN[case]
    models.save_tiny(tmp_path, name)
    edit(tmp_path)
    assert_answers_as_transformers(tmp_path)


@pytest.mark.parametrize("penalty", [0.7, 3.0])
@pytest.mark.parametrize("device", DEVICES)
def test_the_repetition_penalty_is_that_of_transformers(tmp_path, penalty, device):
    peer = models.save_tiny(tmp_path)
    decoding(repetition_penalty=penalty)(tmp_path)
    answer = assert_answers_as_transformers(tmp_path, device)
    assert answer != models.logits_after(peer, PROMPTS[2], answer).argmax(1).tolist()


_REFUSED = {
    "`hidden_act`": settings(hidden_act="gelu"),
    "`is_causal`": settings(is_causal=False),
    "`quant_method`": settings(quantization_config={"quant_method": "hqq"}),
    "`partial_rotary_factor`": settings(partial_rotary_factor=0.5),
    "`rope_type`": settings(rope_scaling=dict(rope_type="dynamic", factor=4.0)),
    "`sliding_window`": settings(sliding_window=8),
    "`layer_types`": settings(layer_types=["linear_attention", "full_attention"]),
    "`per_layer_config`": settings(per_layer_config={"1": {"rms_norm_eps": 0.1}}),
    "`transformers_weights`": settings(transformers_weights="other.safetensors"),
    "`num_key_value_heads`": settings(num_key_value_heads=4),
    "`num_beams`": decoding(num_beams=4),
    "`suppress_tokens`": decoding(suppress_tokens=[3]),
    "`eos_token_id`": decoding(eos_token_id="</s>"),
    "`repetition_penalty`": decoding(repetition_penalty=0),
    "missing.*lm_head": settings(tie_word_embeddings=False),
    "missing.*q_proj.bias": settings(attention_bias=True),
    "no use.*layers.1": settings(num_hidden_layers=1),
    "no use.*o_proj.bias": with_weight(
        "model.layers.0.self_attn.o_proj.bias", torch.ones(96)
    ),
    r"must be \[.*128.*got \[.*136": settings(intermediate_size=128),
    "quantized, got torch.int8": with_weight(_NORM, torch.ones(96, dtype=torch.int8)),
    "`weight_map`": settings("model.safetensors.index.json", without=["weight_map"]),
    "another shard": weight_in_two_shards,
    "adapter": lambda folder: (folder / "adapter_config.json").write_text("{}"),
    "neither": lambda folder: (folder / "model.safetensors.index.json").unlink(),
}


@pytest.mark.parametrize("words", _REFUSED)
def test_what_is_not_implemented_is_refused_by_name(tmp_path_factory, words):
    folder = tmp_path_factory.mktemp("tiny")  # Messages may quote its name.
    models.save_tiny(folder)
    _REFUSED[words](folder)
    with pytest.raises(ValueError, match=words):
        models.load(folder), config.read_decoding(folder)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("gemma3", "final_logit_softcapping", 30.0),
        ("gemma3", "use_bidirectional_attention", True),
        ("gpt_oss", "swiglu_limit", 5.0),
        ("qwen3_moe", "layer_types", ["sliding_attention"] * 3),
        ("deepseek_lite", "scoring_func", "softmax"),
        ("deepseek_lite", "sliding_window", 8),
        ("qwen3_next", "linear_num_key_heads", 4),
    ],
)
def test_a_family_refuses_what_it_lacks(tmp_path_factory, name, key, value):
    folder = tmp_path_factory.mktemp("tiny")
    shutil.copytree(models.tiny(name)[0], folder, dirs_exist_ok=True)
    settings(**{key: value})(folder)
    with pytest.raises(ValueError, match=f"`{key}`"):
        models.load(folder)
