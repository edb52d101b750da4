import json
import os
import subprocess
import sys

import pytest
import tokenizers
import torch
import transformers

from examples.llama import checkpoint
from examples.llama.generation import Sampling, generate
from examples.llama.model import Llama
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
}


def save_tiny(folder, name="llama"):
    """Returns a random model whose tokens depend on all of their context."""
    model_type, options = _MODELS[name]
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=200,
        hidden_size=96,
        intermediate_size=136,
        num_hidden_layers=2,
        num_attention_heads=6,
        **{"num_key_value_heads": 2} | options,
    )
    torch.manual_seed(0)
    peer = transformers.AutoModelForCausalLM.from_config(config).eval()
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
    weights = checkpoint.read_weights(folder, device, dtype)
    return Llama(checkpoint.read_shape(folder), weights)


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


def test_reads_the_rope_of_older_configs(tmp_path):
    save_tiny(tmp_path, "llama3")
    expected = checkpoint.read_shape(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["rope_scaling"] = config.pop("rope_parameters")
    config["rope_theta"] = config["rope_scaling"].pop("rope_theta")
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert checkpoint.read_shape(tmp_path) == expected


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
