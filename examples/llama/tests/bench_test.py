"""The benchmark's count of the bytes that a decode reads."""

import pytest
from absl import flags
from absl.testing import flagsaver

from examples.llama.benchmarks import throughput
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
