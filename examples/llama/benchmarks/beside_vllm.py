"""Times vLLM on the same workloads, in a process of its own."""

import copy
import importlib
import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from examples.llama.benchmarks.workload import Workload
from examples.llama.config import Config
from examples.llama.shapes import STD, mean_of

# The `quantization_config` for each format of random weights.
FORMATS: dict[str, dict[str, Any]] = {
    "awq": dict(bits=4, group_size=128, zero_point=True, version="gemm"),
    "gptq": dict(
        bits=4,
        group_size=128,
        desc_act=False,
        sym=True,
        # With no weights to look at, it would otherwise quantize nothing.
        modules_in_block_to_quantize=["proj"],
    ),
    "fp8": dict(activation_scheme="dynamic", weight_block_size=[128, 128]),
    "mxfp4": {},
}
_MODULE = "examples.llama.benchmarks.beside_vllm"
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    # Greedy decoding does not use it, and vLLM would not start without FlashInfer.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    # Our imports come before its own, and may leave CUDA unfit for a fork.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


def save_config(config: Config, format: str | None, folder: Path) -> None:
    """Writes all that vLLM needs to make random weights."""
    config = copy.deepcopy(config)
    config.architectures = [MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[config.model_type]]
    if format:
        config.quantization_config = {"quant_method": format} | FORMATS[format]
    config.save_pretrained(folder)


def measure(
    workloads: Sequence[Workload], rounds: int, routing: bool, **settings: Any
) -> list[float]:
    """Returns each workload's seconds, or with `routing` its experts in a layer."""
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.json")
        subprocess.run(
            [sys.executable, "-m", _MODULE, str(results)],
            input=pickle.dumps((workloads, rounds, routing, settings)),
            stdout=sys.stderr,
            env=_ENVIRONMENT | os.environ,
            check=True,
        )
        return list(json.loads(results.read_bytes()))


class Redrawing:
    """An extension of vLLM's worker.

    Its own random weights are so small that a router's bias would choose the same
    experts for all tokens.
    """

    @torch.inference_mode()
    def redraw_weights(self: Any) -> None:
        """Draws those that are not quantized as we do, and in place, for the graphs."""
        torch.manual_seed(0)
        for name, weight in self.get_model().named_parameters():
            if weight.dtype == self.model_config.dtype and "scale" not in name:
                weight.data.normal_(mean_of(name), STD)


class _Vllm:
    def __init__(
        self, workloads: Sequence[Workload], routing: bool, settings: dict[str, Any]
    ) -> None:
        self._module = importlib.import_module("vllm")
        self._step_tokens = settings["max_num_batched_tokens"]
        batches = sorted({workload.batch for workload in workloads})
        lengths = [w.context + w.lead(self._step_tokens) + w.count for w in workloads]
        self._llm = self._module.LLM(
            skip_tokenizer_init=True,
            enable_prefix_caching=False,
            max_num_seqs=batches[-1],
            max_model_len=max(lengths),
            gpu_memory_utilization=0.9,
            compilation_config={"cudagraph_capture_sizes": batches},
            enable_return_routed_experts=routing,
            enforce_eager=routing,
            worker_extension_cls=f"{_MODULE}.Redrawing",
            **settings,
        )
        if settings["load_format"] == "dummy":
            self._llm.collective_rpc("redraw_weights")

    def _generate(self, workload: Workload, count: int) -> tuple[list[Any], float]:
        prompts = workload.prompts(self._llm.model_config.get_vocab_size())
        inputs = [{"prompt_token_ids": prompt} for prompt in prompts]
        greedy = self._module.SamplingParams(
            temperature=0, max_tokens=count, ignore_eos=True, detokenize=False
        )
        start = time.perf_counter()
        results = self._llm.generate(inputs, greedy, use_tqdm=False)
        return [result.outputs[0] for result in results], time.perf_counter() - start

    def seconds(self, workload: Workload, rounds: int) -> float:
        """Two runs differ by `count` steps, in each of which the whole batch decodes."""

        def median(count: int) -> float:
            times = [self._generate(workload, count)[1] for _ in range(1 + rounds)]
            return statistics.median(times[1:])

        if workload.is_prefill:
            return median(1)
        lead = workload.lead(self._step_tokens)
        return (median(lead + workload.count) - median(lead)) / workload.count

    def experts(self, workload: Workload) -> float:
        """Counts those that the batch's last tokens chose, in the mean layer, or is 0."""
        if workload.is_prefill:
            return 0
        outputs, _ = self._generate(workload, workload.count)
        ids = np.concatenate([output.routed_experts[-1] for output in outputs], axis=1)
        # A layer has only zeros if it has no experts, or a kernel that hides them.
        counts = [len(np.unique(layer)) for layer in ids if layer.any()]
        return statistics.mean(counts or [0])


def _main() -> None:
    workloads, rounds, routing, settings = pickle.load(sys.stdin.buffer)
    peer = _Vllm(workloads, routing, settings)
    results = [
        peer.experts(w) if routing else peer.seconds(w, rounds) for w in workloads
    ]
    Path(sys.argv[1]).write_text(json.dumps(results))


if __name__ == "__main__":
    _main()
