"""The benchmark, and its count of the bytes that a decode reads."""

import os
import subprocess
import sys
import types

import pytest
import torch
from absl import flags
from absl.testing import flagsaver

from examples.llama import loader, random_weights
from examples.llama.benchmarks import beside_llama_cpp, beside_vllm, throughput
from examples.llama.benchmarks.workload import Workload
from examples.llama.tests import models_testing as models
from examples.llama.tests.models_testing import DEVICES


def measure(name, device, workload):
    folder, peer = models.tiny(name)
    with flagsaver.flagsaver():
        flags.FLAGS(["bench", "--step_tokens=32"])
        timing = throughput.measure(models.load(folder, device), workload, rounds=2)
    assert timing.seconds > 0
    return timing.traffic, dict(peer.named_parameters())


@pytest.mark.parametrize("device", DEVICES)
def test_a_dense_decode_reads_each_matrix_and_each_window(device):
    traffic, weights = measure("mistral", device, Workload(5, 40, 4))
    del weights["model.embed_tokens.weight"]
    matrices = sum(weight.nbytes for weight in weights.values() if weight.dim() == 2)
    layers, window, keys_and_values = 2, 12, 2 * (2 * 16) * 4
    assert traffic.bytes == matrices + 5 * layers * window * keys_and_values


@pytest.mark.parametrize("name", ["qwen3_moe", "deepseek_lite", "qwen3_next"])
@pytest.mark.parametrize("device", DEVICES)
def test_one_token_reads_only_its_own_experts(name, device):
    traffic, weights = measure(name, device, Workload(1, 8, 4))
    stacks = [w for key, w in weights.items() if key.endswith("experts.down_proj")]
    chosen = models.tiny(name)[1].config.num_experts_per_tok
    assert traffic.experts == [chosen] * len(stacks)
    assert traffic.bytes < sum(weight.nbytes for weight in weights.values())


def test_a_prefill_has_no_count():
    assert measure("llama", "cpu", Workload(1, 70, 1))[0] is None


def run(*options, **environment):
    """Its flags clash with the other program's, so it has a process of its own."""
    result = subprocess.run(
        [sys.executable, "-m", "examples.llama.bench", "--device=cpu", *options],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def table(packages, *options):
    """Returns the rows that it prints, with a folder of stand-ins on its path."""
    path = os.pathsep.join([str(packages), os.environ.get("PYTHONPATH", "")])
    lines = run(*options, "--bandwidth=10", PYTHONPATH=path).splitlines()
    names, _, *rows = (
        [cell.strip() for cell in line.split("|")] for line in lines[:-1]
    )
    return [dict(zip(names, row, strict=True)) for row in rows]


def test_a_mixture_is_timed_beside_transformers():
    folder, _ = models.tiny("gpt_oss")
    report = run(f"--model={folder}", "--dtype=float32", "--tokens=4", "--rounds=1")
    assert "The first 4 of infiniops's 4 tokens agree." in report
    assert "The first 4 of swapped's 4 tokens agree." in report


# A step gives each request a token. In the one layer with experts, each has two of its own.
_VLLM = """
import os
import time
from types import SimpleNamespace as SamplingParams, SimpleNamespace as Fields
import numpy as np

sampling_params = Fields(RequestOutputKind=Fields(CUMULATIVE=0, FINAL_ONLY=1))

class LLM:
    model_config = Fields(get_vocab_size=lambda: 200)

    def __init__(self, **settings):
        self.llm_engine, self.running = self, {}

    def add_request(self, name, prompt, sampling):
        self.running[name] = Fields(token_ids=[], most=sampling.max_tokens)

    def has_unfinished_requests(self):
        return bool(self.running)

    def step(self):
        time.sleep(0.01 if os.environ["INFINI_OPS_VLLM"] == "1" else 0.05)
        for name, answer in list(self.running.items()):
            answer.token_ids.append(0)
            if len(answer.token_ids) == answer.most:
                del self.running[name]
            yield Fields(request_id=name, outputs=[answer])

    def generate(self, prompts, sampling, use_tqdm):
        ids = [np.array([[[0, 0], [2 * i, 2 * i + 1]]]) for i in range(len(prompts))]
        return [Fields(outputs=[Fields(routed_experts=each)]) for each in ids]
"""


def test_the_table_has_the_figures_of_a_stand_in_for_vllm(tmp_path):
    (tmp_path / "vllm.py").write_text(_VLLM)
    (tmp_path / "plug_in-1.dist-info").mkdir()
    (tmp_path / "plug_in-1.dist-info/METADATA").write_text(
        "Name: plug_in\nVersion: 1\n"
    )
    (tmp_path / "plug_in-1.dist-info/entry_points.txt").write_text(
        "[a]\ninfini_ops = b"
    )
    models.save_tiny(tmp_path / "model", "qwen3_moe", max_position_embeddings=2048)
    decode, prefill, mix = table(
        tmp_path,
        f"--model={tmp_path / 'model'}",
        *("--decode=3x8", "--prefill=20", "--mixed=2", "--tokens=6", "--rounds=3"),
        *("--vllm=speed", "--vllm=plugin", "--vllm=routing"),
    )
    speed, plugged, experts = "vLLM's tokens/s", "With the plug-in", "vLLM's experts"
    assert 0 < float(decode[speed]) <= 60 < float(decode[plugged]) <= 300
    assert 0 < float(prefill[speed]) <= 400
    assert 0 < float(mix[speed]) <= 40
    assert [row[experts] for row in (decode, prefill, mix)] == ["6.0", "", ""]


_LLAMA_CPP = """
import time

class Llama:
    def __init__(self, path, flash_attn, **settings):
        assert open(path, "rb").read(4) == b"GGUF"
        self.seconds = 0.01 if flash_attn else 0.1

    def n_vocab(self):
        return 200

    def reset(self):
        pass

    def eval(self, tokens):
        time.sleep(self.seconds)
"""


def test_the_table_has_the_figures_of_a_stand_in_for_llama_cpp(tmp_path):
    (tmp_path / "llama_cpp.py").write_text(_LLAMA_CPP)
    decode, prefill = table(
        tmp_path,
        *("--shape=smollm2-135m", "--quantization=q8_0", "--llama_cpp"),
        *("--decode=1x8", "--prefill=20", "--tokens=3", "--rounds=3"),
    )
    assert 10 < float(decode["llama.cpp's tokens/s"]) <= 100
    assert 200 < float(prefill["llama.cpp's tokens/s"]) <= 2000


def test_llama_cpp_gets_our_random_blocks_in_its_own_mix(tmp_path):
    config = models.settings_of("llama")
    config.hidden_size = config.intermediate_size = 256
    config.num_attention_heads, config.head_dim = 8, 32
    config.num_hidden_layers, config.tie_word_embeddings = 16, True
    ours = random_weights.RandomWeights(config, "cpu", torch.float32, "q4_k_m")
    beside_llama_cpp.save(ours, tmp_path / "random.gguf")
    theirs = loader.find(str(tmp_path / "random.gguf"))

    name, shape = "model.layers.3.mlp.up_proj", (256, 256)
    blocks = [each.matrix(name, shape).tensors["blocks"] for each in (ours, theirs)]
    assert torch.equal(*blocks)
    layers = loader.load(theirs, "cpu", torch.float32).layers
    # Those whose V has another format than Q and K.
    mixed = [i for i, layer in enumerate(layers) if len(layer.mixer.qkv.parts) == 2]
    assert mixed == [0, 1, 4, 7, 10, 13, 14, 15]
    assert (
        theirs.matrix("model.embed_tokens", (config.vocab_size, 256)).format == "q6_k"
    )


def test_vllm_gets_our_random_weights_and_keeps_its_scales():
    model = torch.nn.Module()
    model.router, model.norm = torch.nn.Linear(64, 64), torch.nn.RMSNorm(64)
    model.weight_scale = torch.nn.Parameter(torch.ones(8))
    for name, dtype in [("weight", torch.float8_e4m3fn), ("qweight", torch.int32)]:
        zeros = torch.zeros(64, dtype=dtype)
        model.register_parameter(name, torch.nn.Parameter(zeros, requires_grad=False))
    worker = beside_vllm.Redrawing()
    worker.get_model = lambda: model
    worker.model_config = types.SimpleNamespace(dtype=torch.float32)
    worker.redraw_weights()
    assert 0.018 < model.router.weight.std() < 0.022
    assert 0 < (model.norm.weight - 1).abs().max() < 0.1
    assert model.weight.float().std() > 10 and model.qweight.unique().numel() == 64
    assert (model.weight_scale == 1).all()
