import importlib
import json
import os
import subprocess
import sys

import pytest
import safetensors.torch
import tokenizers
import torch
import transformers

from examples.llama import checkpoint, config
from examples.llama.cache import Decode, PagedCache, Prefill
from examples.llama.generation import Sampling, generate
from examples.llama.model import Llama
from examples.llama.rotary import rotary_table
from tests.harness import devices, sanitizers

_PROMPTS = [[5, 9, 2], [7], list(range(3, 40))]
_LLAMA3_ROPE = dict(
    rope_type="llama3",
    rope_theta=5e4,
    factor=8.0,
    low_freq_factor=1.0,
    high_freq_factor=4.0,
    original_max_position_embeddings=64,
)
_MODELS = {
    "llama": ("llama", dict(tie_word_embeddings=True)),
    "llama3": ("llama", dict(rope_parameters=_LLAMA3_ROPE, head_dim=32, mlp_bias=True)),
    "biased": (
        "llama",
        dict(attention_bias=True, mlp_bias=True, num_key_value_heads=3),
    ),
    "mistral": ("mistral", dict(sliding_window=12)),
    "qwen2": ("qwen2", dict(rope_parameters=dict(rope_type="linear", factor=2.0))),
    "layered": (
        "qwen2",
        dict(use_sliding_window=True, sliding_window=12, max_window_layers=1),
    ),
}


def save_tiny(folder, name="llama"):
    """Returns a random model whose tokens depend on all of their context."""
    model_type, options = _MODELS[name]
    settings = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=200,
        hidden_size=96,
        intermediate_size=136,
        num_hidden_layers=2,
        num_attention_heads=6,
        **{"num_key_value_heads": 2} | options,
    )
    torch.manual_seed(0)
    peer = transformers.AutoModelForCausalLM.from_config(settings).eval()
    for parameter in peer.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    peer.save_pretrained(folder, max_shard_size="200KB")
    return peer


def save_words(folder):
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({f"w{i}": i for i in range(200)}, "w0")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)


def greedy(peer, prompt, count):
    tokens = torch.tensor([prompt])
    for _ in range(count):
        tokens = torch.cat([tokens, peer(tokens).logits[:, -1:].argmax(-1)], dim=1)
    return tokens[0, len(prompt) :].tolist()


def load(folder, device="cpu", dtype=torch.float32):
    shape = config.read_shape(folder)
    return Llama(shape, checkpoint.read_weights(folder, shape, device, dtype))


def run(folder, *flags):
    return subprocess.run(
        ["examples/llama.sh", *flags],
        env={**os.environ, "BUILD_WORKING_DIRECTORY": str(folder)},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("name", _MODELS)
@pytest.mark.parametrize("target", devices.targets("Mul", ["cpu", "cuda"]))
def test_greedy_tokens_equal_those_of_transformers(tmp_path, name, target):
    peer = save_tiny(tmp_path, name)
    steps = generate(load(tmp_path, target[0]), _PROMPTS, 64, Sampling())
    for prompt, answer in zip(_PROMPTS, zip(*steps, strict=True), strict=True):
        assert list(answer) == greedy(peer, prompt, 64)
        assert len(set(answer)) > 10


@pytest.mark.parametrize("target", devices.targets("Mul", ["cpu", "cuda"]))
def test_the_compiled_model_equals_the_eager_one(tmp_path, target, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    importlib.import_module("infini.ops.torch")
    save_tiny(tmp_path)
    model = load(tmp_path, target[0])
    rotary = rotary_table(model.shape, 64).to(target[0])

    def logits(forward):
        cache = PagedCache(model, [64] * len(_PROMPTS))
        decode = Decode(cache, map(len, _PROMPTS))
        decode.tokens.fill_(7)
        return [forward(batch, rotary) for batch in (Prefill(cache, _PROMPTS), decode)]

    compiled = torch.compile(model.logits, fullgraph=True, dynamic=True)
    torch.testing.assert_close(logits(compiled), logits(model.logits), rtol=0, atol=0)


def test_a_seed_repeats_a_sampled_text(tmp_path):
    save_tiny(tmp_path)
    model = load(tmp_path)
    first, again, other = (
        list(generate(model, _PROMPTS, 20, Sampling(2.0, seed=seed)))
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_tiny_temperature_is_greedy_in_float16(tmp_path):
    save_tiny(tmp_path)
    model = load(tmp_path, dtype=torch.float16)
    cold, greedy = (list(generate(model, _PROMPTS, 5, Sampling(t))) for t in (1e-5, 0))
    assert cold == greedy


@pytest.mark.parametrize("target", devices.targets("Mul", ["cpu", "cuda"]))
def test_greedy_takes_the_first_of_tied_logits(tmp_path, target):
    peer = save_tiny(tmp_path, "mistral")
    model = load(tmp_path, target[0])
    # A row with one weight gives the same logit in any order of summing.
    for head in (model.head, peer.lm_head.weight.data):
        head.copy_(torch.eye(50, 96).repeat(4, 1))
    answers = zip(*generate(model, [[5, 9, 2]] * 4, 16, Sampling()), strict=True)
    assert list(map(list, answers)) == [greedy(peer, [5, 9, 2], 16)] * 4


def test_a_token_past_the_vocabulary_is_refused(tmp_path):
    save_tiny(tmp_path)
    with pytest.raises(ValueError, match="token 200"):
        next(generate(load(tmp_path), [[5], [200]], 1, Sampling()))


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
        tensors = {}
        for file in folder.glob("model-*.safetensors"):
            tensors |= safetensors.torch.load_file(file)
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
            without=["rope_parameters"], rope_theta=50.0, rope_scaling=_LLAMA3_ROPE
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
    "stops": ("llama", decoding(eos_token_id=_MANY_STOPS)),
    "overridden_stops": ("llama", settings(eos_token_id=_MANY_STOPS)),
    "no_generation_config": ("llama", no_generation_config),
    "sampling": ("llama", decoding(do_sample=True, temperature=0.6, num_beams=1)),
}


def assert_answers_as_transformers(folder, device="cpu"):
    prompt = _PROMPTS[2]
    peer = transformers.AutoModelForCausalLM.from_pretrained(folder)
    expected = peer.generate(torch.tensor([prompt]), max_new_tokens=24, do_sample=False)
    stops, penalty = config.read_decoding(folder)
    answer = []
    sampling = Sampling(repetition_penalty=penalty)
    for (token,) in generate(load(folder, device), [prompt], 24, sampling):
        answer.append(token)
        if token in stops:
            break
    assert prompt + answer == expected[0].tolist()
    return answer


@pytest.mark.parametrize("case", _RUN)
def test_an_edited_folder_gives_the_tokens_of_transformers(tmp_path, case):
    name, edit = _RUN[case]
    save_tiny(tmp_path, name)
    edit(tmp_path)
    assert_answers_as_transformers(tmp_path)


@pytest.mark.parametrize("penalty", [0.7, 3.0])
@pytest.mark.parametrize("target", devices.targets("Mul", ["cpu", "cuda"]))
def test_the_repetition_penalty_is_that_of_transformers(tmp_path, penalty, target):
    peer = save_tiny(tmp_path)
    decoding(repetition_penalty=penalty)(tmp_path)
    answer = assert_answers_as_transformers(tmp_path, target[0])
    assert answer != greedy(peer, _PROMPTS[2], len(answer))


_REFUSED = {
    "`hidden_act`": settings(hidden_act="gelu"),
    "`is_causal`": settings(is_causal=False),
    "`quantization_config`": settings(quantization_config={"quant_method": "gptq"}),
    "`partial_rotary_factor`": settings(partial_rotary_factor=0.5),
    "`rope_type`": settings(rope_scaling=dict(rope_type="yarn", factor=4.0)),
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
    "missing.*k_proj.bias": settings(attention_bias=True),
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
    save_tiny(folder)
    _REFUSED[words](folder)
    with pytest.raises(ValueError, match=words):
        load(folder), config.read_decoding(folder)


def test_the_program_prints_each_answer_up_to_its_stop_token(tmp_path):
    folder = tmp_path / "tiny"
    peer = save_tiny(folder)
    save_words(folder)
    answers = [greedy(peer, prompt, 12) for prompt in _PROMPTS[:2]]
    stops = [answers[0][6], peer.config.eos_token_id]
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stops}))

    prompts = ["--prompt=w5 w9 w2", "--prompt=w7"]
    result = run(tmp_path, "--model=tiny", "--dtype=float32", "--tokens=12", *prompts)
    assert result.returncode == 0, result.stderr
    for text, answer in zip(result.stdout.split("\n\n"), answers, strict=True):
        end = min(i for i, token in enumerate([*answer, stops[0]]) if token in stops)
        assert text.split() == [f"w{token}" for token in answer[:end]]


def torchrun(ranks, *flags):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    program = [f"--nproc-per-node={ranks}", "-m", "examples.llama.main", *flags]
    return subprocess.run(
        [sys.executable, *launcher, *program],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
        timeout=240,
        capture_output=True,
        text=True,
    )


@sanitizers.not_under_tsan("cannot follow torch.distributed's threads")
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("target", devices.targets("Mul", ["cpu", "cuda"]))
def test_ranks_with_unequal_shards_give_the_same_tokens(tmp_path, target, ranks):
    if target[0] == "cuda" and torch.cuda.device_count() < ranks:
        pytest.skip("needs two GPUs")
    peer = save_tiny(tmp_path, "biased")
    save_words(tmp_path)
    flags = [f"--model={tmp_path}", f"--device={target[0]}", "--dtype=float32"]
    result = torchrun(ranks, *flags, "--tokens=32", "--prompt=w5 w9 w2")
    assert result.returncode == 0, result.stderr
    expected = greedy(peer, [5, 9, 2], 32)
    assert peer.config.eos_token_id not in expected
    assert result.stdout.split() == [f"w{token}" for token in expected]


def test_the_program_runs_a_shape_with_no_files(tmp_path):
    result = run(tmp_path, "--shape=smollm2-135m", "--tokens=3")
    assert result.returncode == 0, result.stderr
    assert len([int(word) for word in result.stdout.split()]) == 3


def test_the_program_refuses_another_architecture(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    result = run(tmp_path, "--model=.")
    assert result.returncode == 1
    assert "`model_type` must be one of" in result.stderr
    assert "Traceback" not in result.stderr
