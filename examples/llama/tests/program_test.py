"""The programs, as a user runs them."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from absl import app, flags
from absl.testing import flagsaver

from examples.llama import main
from examples.llama.tests import models_testing as models
from examples.llama.tests.gguf_testing import save_gguf
from examples.llama.tests.models_testing import DEVICES, MODELS, PROMPTS
from examples.llama.tests.quantizers_testing import save_tiny_quantized
from tests.harness import sanitizers


def call(*arguments):
    """Saves the start of a process."""
    with flagsaver.flagsaver():
        main.main(flags.FLAGS(["llama", *arguments]))


def tokens_of(line):
    return [int(word.removeprefix("w")) for word in line.split()]


def test_the_program_prints_each_answer_up_to_its_stop_token(tmp_path):
    folder = shutil.copytree(models.tiny("llama")[0], tmp_path / "tiny")
    answers = models.generate(models.load(folder), PROMPTS[:2], 12)
    stops = [answers[0][6], answers[1][9]]
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stops}))

    program = [sys.executable, "-m", "examples.llama.main"]
    if "TEST_SRCDIR" in os.environ:  # Bazel has built its launcher.
        program = ["examples/llama.sh"]
    (tmp_path / "gguf.py").write_text("raise ImportError('Only GGUF files need it.')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    options = ["--model=tiny", "--dtype=float32", "--tokens=12", "--step_tokens=2"]
    result = subprocess.run(
        [*program, *options, "--prompt=w5 w9 w2", "--prompt=w7"],
        env={
            **os.environ,
            "BUILD_WORKING_DIRECTORY": str(tmp_path),
            "PYTHONPATH": path,
        },
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    for text, answer in zip(result.stdout.split("\n\n"), answers, strict=True):
        end = min(i for i, token in enumerate(answer) if token in stops)
        assert tokens_of(text) == answer[:end]


def test_the_program_runs_a_shape_with_no_files(capsys):
    call("--shape=smollm2-135m", "--quantization=q4_k", "--kv_dtype=fp8", "--tokens=3")
    assert len(tokens_of(capsys.readouterr().out)) == 3


def test_equal_prompts_draw_different_texts(capsys):
    options = [f"--model={models.tiny('qwen3')[0]}", "--temperature=2", "--tokens=8"]
    call(*options, "--prompt=w7", "--prompt=w7", "--batch=1")
    first, second = map(tokens_of, capsys.readouterr().out.split("\n\n"))
    assert len(first) == len(second) == 8
    assert first != second


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("`model_type` must be one of", "--model={}"),
        ("must be a folder or a .gguf file", "--model={}/config.json"),
        ("neither a file nor", "--model={}/absent.gguf"),
        ("GGUF magic", "--model={}/text.gguf"),
        ("--quantization needs --shape", "--quantization=fp8"),
    ],
)
def test_mistakes_are_usage_errors(tmp_path_factory, words, flag):
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "config.json").write_text('{"model_type": "gpt2"}')
    (folder / "text.gguf").write_text("Not found")
    with pytest.raises(app.UsageError, match=words):
        call(flag.format(folder))


def torchrun(ranks, device, paths):
    """Returns the line that the program prints for each model."""
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    program = [f"--nproc-per-node={ranks}", "-m", "examples.llama.tests.ranks_testing"]
    options = [
        f"--device={device}",
        "--dtype=float32",
        "--tokens=16",
        "--step_tokens=4",
    ]
    options.append("--prompt=w5 w9 w2 w7 w1 w8")
    result = subprocess.run(
        [sys.executable, *launcher, *program, *options, *map(str, paths)],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
        timeout=240,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@sanitizers.not_under_tsan("cannot follow torch.distributed's threads")
@pytest.mark.parametrize("device", DEVICES)
def test_ranks_give_the_tokens_of_transformers(tmp_path, device):
    """Two ranks get unequal parts of several models. One GPU has one rank."""
    ranks = 2 if device == "cpu" else min(torch.cuda.device_count(), 2)
    peers = {}
    for name in MODELS:
        source, peer = models.tiny(name)
        peers[shutil.copytree(source, tmp_path / name)] = peer
    for name, format, changes in [
        ("biased", "awq", {}),
        ("biased", "compressed_int4", {}),
        ("biased", "compressed_int8", {}),
        ("qwen3_moe", "gptq", {}),
        ("qwen3_next", "modelopt", {}),
        ("gpt_oss", "mxfp4", {}),
        ("deepseek_v3", "fp8_by_block", dict(n_shared_experts=5)),
    ]:
        folder = tmp_path / format
        peers[folder] = save_tiny_quantized(folder, name, format, **changes)
    refused = {"gptq_reordered": "`g_idx`", "fp8_by_block": "groups of 128"}
    refused = refused if ranks > 1 else {}
    for format in refused:
        save_tiny_quantized(tmp_path / f"bad_{format}", "llama", format)
    for folder in peers:
        models.save_words(folder)
        (folder / "generation_config.json").write_text("{}")
    models.save_tiny(tmp_path / "gguf", head_dim=32, intermediate_size=160)
    models.save_words(tmp_path / "gguf")
    file = tmp_path / "gguf" / "tiny.gguf"
    peers[file] = save_gguf(file.parent, file, lambda _: "Q4_0")

    lines = torchrun(ranks, device, [*peers, *(tmp_path / f"bad_{f}" for f in refused)])
    for peer, line in zip(peers.values(), lines[: len(peers)], strict=True):
        assert len(tokens_of(line)) == 16
        models.assert_greedy(peer, [5, 9, 2, 7, 1, 8], tokens_of(line))
    for words, line in zip(refused.values(), lines[len(peers) :], strict=True):
        assert "ranks cannot share" in line
        assert words in line
