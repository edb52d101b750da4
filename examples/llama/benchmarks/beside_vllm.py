"""Times vLLM on the same workloads, in a process of its own."""

import copy
import importlib
import itertools
import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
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
    if format == "fp8":  # As published checkpoints do, it leaves the routers plain.
        routers = map(
            "model.layers.{}.mlp.gate".format, range(config.num_hidden_layers)
        )
        config.quantization_config["ignored_layers"] = list(routers)
    config.save_pretrained(folder)


def measure(
    workloads: Sequence[Workload], rounds: int, what: str, **settings: Any
) -> list[float]:
    """Returns each workload's seconds, or for "routing" its experts in a layer."""
    routing = what == "routing"
    parts = "1" if what == "plugin" else "0"
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.json")
        subprocess.run(
            [sys.executable, "-m", _MODULE, str(results)],
            input=pickle.dumps((workloads, rounds, routing, settings)),
            stdout=sys.stderr,
            env=_ENVIRONMENT | os.environ | {"INFINI_OPS_VLLM": parts},
            check=True,
        )
        return list(json.loads(results.read_bytes()))


class Redrawing:
    """An extension of vLLM's worker.

    Its own random weights are so small that a router's bias would choose the same
    experts for all tokens. Its quantized ones are zeros, on which a GPU draws less power.
    """

    @torch.inference_mode()
    def redraw_weights(self: Any) -> None:
        """Draws them as we do, but for the scales, and in place, for the graphs."""
        torch.manual_seed(0)
        for name, weight in self.get_model().named_parameters():
            if weight.dtype == self.model_config.dtype and "scale" not in name:
                weight.data.normal_(mean_of(name), STD)
            elif weight.dtype == torch.float8_e4m3fn:
                codes = torch.empty_like(weight, dtype=torch.bfloat16)
                weight.data.copy_(codes.normal_(0, 1024 * STD))
            elif weight.dtype == torch.int32 and name.endswith("qweight"):
                weight.data.random_(-(2**31), 2**31)


class _Vllm:
    def __init__(
        self, workloads: Sequence[Workload], routing: bool, settings: dict[str, Any]
    ) -> None:
        self._module = importlib.import_module("vllm")
        self._step_tokens = settings["max_num_batched_tokens"]
        batches = sorted({workload.batch for workload in workloads})
        is_mixed = any(workload.mixed for workload in workloads)
        graphs = {} if is_mixed else {"cudagraph_capture_sizes": batches}
        self._llm = self._module.LLM(
            skip_tokenizer_init=True,
            enable_prefix_caching=False,
            max_num_seqs=batches[-1],
            max_model_len=max(w.length(self._step_tokens) for w in workloads),
            compilation_config=graphs,
            enable_return_routed_experts=routing,
            enforce_eager=routing,
            worker_extension_cls=f"{_MODULE}.Redrawing",
            **settings,
        )
        if settings["load_format"] == "dummy":
            self._llm.collective_rpc("redraw_weights")
        self._vocabulary = self._llm.model_config.get_vocab_size()
        self._names = map(str, itertools.count())

    def _greedy(self, count: int, streams: bool = False) -> Any:
        kinds = self._module.sampling_params.RequestOutputKind
        return self._module.SamplingParams(
            temperature=0,
            max_tokens=count,
            ignore_eos=True,
            detokenize=False,
            output_kind=kinds.CUMULATIVE if streams else kinds.FINAL_ONLY,
        )

    def _steps(self, watched: str) -> Iterator[int]:
        engine, length = self._llm.llm_engine, 0
        while engine.has_unfinished_requests():
            for result in engine.step():
                if result.request_id == watched:
                    length = len(result.outputs[0].token_ids)
            yield length

    def seconds(self, workload: Workload, rounds: int) -> float:
        jobs = workload.jobs(self._vocabulary, self._step_tokens)

        def start() -> Iterator[int]:
            for job, name in zip(jobs, self._names, strict=False):
                prompt, count = job
                sampling = self._greedy(count, streams=job is jobs[-1])
                self._llm.llm_engine.add_request(
                    name, {"type": "token", "prompt_token_ids": prompt}, sampling
                )
            return self._steps(watched=name)

        seconds = workload.seconds(start, rounds)
        list(self._steps(watched=""))
        return seconds

    def experts(self, workload: Workload) -> float:
        """Counts those that the batch's last tokens chose, in the mean layer, or is 0."""
        if not workload.is_decode:
            return 0
        prompts = [{"prompt_token_ids": p} for p in workload.prompts(self._vocabulary)]
        greedy = self._greedy(workload.count)
        results = self._llm.generate(prompts, greedy, use_tqdm=False)
        ids = np.concatenate([r.outputs[0].routed_experts[-1] for r in results], axis=1)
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
