"""Runs the real vLLM in a process of its own, with our wheel installed."""

import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import torch

from examples.llama.tests import models_testing as models
from examples.llama.tests import quantizers_testing as quantizers

# The second batch finds the first one's prefix in the cache.
_LONG = list(range(3, 73))
BATCHES = [[[5, 9, 2], [7], _LONG], [[*_LONG[:66], 4, 4], [8, 1] * 6]]

_ENVIRONMENT = dict(
    INFINI_OPS_VLLM="1",
    INFINI_OPS_TRACE_CALLS="1",
    # Nothing leaves this machine.
    DO_NOT_TRACK="1",
    GLOO_SOCKET_IFNAME="lo",
    HF_HUB_OFFLINE="1",
    NCCL_SOCKET_IFNAME="lo",
    VLLM_HOST_IP="127.0.0.1",
    VLLM_NO_USAGE_STATS="1",
)
_ON_A_CPU = dict(
    # vLLM's own Triton kernels, which prepare inputs and sample, are interpreted.
    CUDA_VISIBLE_DEVICES="",
    TRITON_INTERPRET="1",
    VLLM_CPU_OMP_THREADS_BIND="nobind",
    VLLM_ENABLE_V1_MULTIPROCESSING="0",
)
_CHANGES = {  # Mostly what real configs state, and transformers has defaults for.
    "deepseek_v3": dict(scoring_func="sigmoid", topk_method="noaux_tc"),
    "gpt_oss": dict(
        rope_parameters=models.YARN
        | dict(beta_fast=32.0, beta_slow=1.0, truncate=False)
    ),
    # On a GPU, vLLM's kernel needs keys and values of one size.
    "qwen3_next": dict(linear_key_head_dim=32),
    "qwen3": dict(attention_bias=False),  # vLLM's has none in o_proj.
}
_GREEDY = dict(temperature=0, max_tokens=6, ignore_eos=True, logprobs=0)
OPTIONS = dict(
    block_size=32,
    dtype="float32",
    enforce_eager=True,
    gpu_memory_utilization=0.05,
    kv_cache_memory_bytes=1 << 23,
    max_model_len=128,
    max_num_batched_tokens=48,  # The long prompt comes in chunks.
    max_num_seqs=4,
)


@dataclasses.dataclass
class Run:
    log: str
    answers: list

    @property
    def operators(self):
        return operators_in(self.log)

    @property
    def summary(self):
        return re.search(r"InfiniOps \S+ (runs .*)", self.log)[1]

    def shortfalls(self, peer, tolerance=1e-3):
        """Checks each token's log-probability. Returns how far it is below the best."""
        assert len(self.answers) == sum(map(len, BATCHES))
        gaps = []
        for answer in self.answers:
            logits = models.logits_after(peer, answer["prompt"], answer["tokens"])
            expected = logits.log_softmax(1)
            chosen = expected[range(len(logits)), answer["tokens"]]
            logprobs = torch.tensor(answer["logprobs"])
            torch.testing.assert_close(logprobs, chosen, atol=tolerance, rtol=0)
            gaps.append(expected.amax(1) - chosen)
        return torch.cat(gaps)

    def assert_agrees(self, peer, tolerance=1e-3):
        """Checks for transformers' greedy tokens, and their log-probabilities."""
        assert self.shortfalls(peer, tolerance).max() <= tolerance


def operators_in(log):
    return set(re.findall(r'"operator_name": ?"(\w+)"', log))


_CPU_BUILD = """
[vllm.general_plugins]
cpu_build = tests.vllm.cpu_build:attach
[vllm.platform_plugins]
cpu_build = tests.vllm.cpu_build:platform
"""


def install_cpu_build(site):
    folder = site / "cpu_build-1.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: cpu_build\nVersion: 1\n")
    (folder / "entry_points.txt").write_text(_CPU_BUILD)


class Vllm:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.environment = os.environ | _ENVIRONMENT | variables

    @classmethod
    def on_a_cpu(cls, site, folder):
        return cls(
            folder,
            **_ON_A_CPU,
            HOME=str(folder),
            PYTHONPATH=f"{site}:{os.environ['PYTHONPATH']}",
            VLLM_CACHE_ROOT=str(site.parent / "cache"),
            TORCHINDUCTOR_CACHE_DIR=str(folder / "inductor"),
            # A socket's path has at most 107 bytes.
            VLLM_RPC_BASE_PATH="/tmp",
        )

    def tiny(self, name):
        """Returns a random model's folder, and that model in transformers."""
        folder = self.folder / name
        models.save_words(folder)
        return folder, models.save_tiny(folder, name, **_CHANGES.get(name, {}))

    def quantized(self, name, format, **changes):
        """The same, where transformers has the dequantized weights."""
        changes = _CHANGES.get(name, {}) | changes
        peer = quantizers.save_tiny_quantized(self.folder, name, format, **changes)
        return self.folder, peer

    def python(self, *arguments, stdin="", **variables):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            input=stdin,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )

    def generate(
        self, model, variables=None, batches=BATCHES, sampling=None, **options
    ):
        engine = OPTIONS | dict(model=str(model), skip_tokenizer_init=True) | options
        request = dict(
            engine=engine, sampling=_GREEDY | (sampling or {}), batches=batches
        )
        path = self.folder / "answers.json"
        script = Path(__file__).with_name("generate.py")
        result = self.python(script, path, stdin=json.dumps(request), **variables or {})
        assert not result.returncode, without_trace(result.stdout)
        return Run(result.stdout, json.loads(path.read_text()))


def without_trace(log):
    return re.sub(r".*\[INFINI_OPS_TRACE_CALLS\].*\n", "", log)
