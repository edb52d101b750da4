"""Times one prompt beside transformers, or else decodes and prefills of given sizes."""

import importlib.metadata
import importlib.util
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tabulate
import torch
from absl import app, flags

from examples.llama import options, random_weights, shapes
from examples.llama.benchmarks import (
    beside_llama_cpp,
    beside_transformers,
    beside_vllm,
    throughput,
    traffic,
)
from examples.llama.benchmarks.throughput import Timing
from examples.llama.benchmarks.workload import Workload
from examples.llama.checkpoint import Checkpoint
from examples.llama.folder import Folder
from examples.llama.gguf_file import GgufFile

_TOKENS = flags.DEFINE_integer("tokens", 64, "How many to generate.", lower_bound=2)
_ROUNDS = flags.DEFINE_integer("rounds", 5, "The median counts.", lower_bound=1)
_DECODE = flags.DEFINE_list("decode", [], "Batches and contexts, as in 1x64,32x1024.")
_PREFILL = flags.DEFINE_list("prefill", [], "Lengths of single prompts.")
_MIXED = flags.DEFINE_integer("mixed", 0, "Requests of mixed lengths.", lower_bound=0)
_BANDWIDTH = flags.DEFINE_float(
    "bandwidth", None, "The memory's, in GB/s. By default it is measured.", 1e-3
)
_VLLM = flags.DEFINE_multi_enum(
    "vllm", [], ["speed", "plugin", "routing"], "What to measure. Each starts it anew."
)
_LLAMA_CPP = flags.DEFINE_bool("llama_cpp", False, "Time llama.cpp too, on the CPU.")
flags.adopt_module_key_flags(options)

_SIZE = "[1-9][0-9]*"
flags.register_validator(
    _DECODE,
    lambda sizes: all(re.fullmatch(f"{_SIZE}x{_SIZE}", size) for size in sizes),
    "It must list batches and contexts, as in 1x64,32x1024.",
)
flags.register_validator(
    _PREFILL,
    lambda sizes: all(re.fullmatch(_SIZE, size) for size in sizes),
    "It must list numbers of tokens.",
)

Row = dict[str, str]


def _workloads() -> list[Workload]:
    pairs = [size.split("x") for size in _DECODE.value]
    decodes = [Workload(int(batch), int(n), _TOKENS.value) for batch, n in pairs]
    prefills = [Workload(1, int(length), 1) for length in _PREFILL.value]
    # vLLM has one limit for all workloads.
    seats = min(_MIXED.value, max([128, *(decode.batch for decode in decodes)]))
    mix = Workload(seats, 1024, 2 * _TOKENS.value, _MIXED.value)
    if any(each.batch >= options.STEP_TOKENS.value for each in [*decodes, mix]):
        raise app.UsageError("--step_tokens must be above each batch.")
    return decodes + prefills + ([mix] if mix.mixed else [])


def _check_peer(name: str, package: str, workloads: Sequence[Workload]) -> None:
    if not workloads:
        raise app.UsageError(f"--{name} needs --decode, --prefill or --mixed.")
    if not importlib.util.find_spec(name):
        raise app.UsageError(f"--{name} needs the package {package}.")


def _names_gguf_file() -> bool:
    return not options.SHAPE.value and options.MODEL.value.lower().endswith(".gguf")


def _check_llama_cpp(workloads: Sequence[Workload]) -> None:
    _check_peer("llama_cpp", "llama-cpp-python", workloads)
    if options.chosen_device() != "cpu" or any(
        w.batch > 1 or w.mixed for w in workloads
    ):
        raise app.UsageError("--llama_cpp takes one sequence, and --device=cpu.")
    shape = shapes.SHAPES.get(options.SHAPE.value or "", {})
    has_blocks = options.QUANTIZATION.value in random_weights.GGUF
    if not (_names_gguf_file() or (shape.get("model_type") == "llama" and has_blocks)):
        raise app.UsageError(
            "--llama_cpp takes a GGUF file, or a Llama's --shape in a GGUF format."
        )


def _check_vllm(workloads: Sequence[Workload]) -> None:
    _check_peer("vllm", "vllm", workloads)
    format, shape = options.QUANTIZATION.value, options.SHAPE.value
    if format not in (None, *beside_vllm.FORMATS):
        formats = ", ".join(beside_vllm.FORMATS)
        raise app.UsageError(f"--vllm takes a --quantization of {formats}.")
    # Otherwise it would not quantize the matrices that we do.
    if format and (format == "mxfp4") != (shape == "gpt-oss-20b"):
        raise app.UsageError("--vllm takes mxfp4 for gpt-oss-20b, and for that alone.")
    if _names_gguf_file():
        raise app.UsageError("--vllm takes no GGUF file.")
    if "plugin" in _VLLM.value:
        _check_plugin()


def _check_plugin() -> None:
    if "infini_ops" not in importlib.metadata.entry_points().names:
        raise app.UsageError("--vllm=plugin needs our wheel installed beside vLLM.")
    # It would pack vLLM's zeros before they can be drawn again.
    if options.QUANTIZATION.value:
        raise app.UsageError("--vllm=plugin takes no --quantization.")


def _row(workload: Workload, timing: Timing, bandwidth: float) -> Row:
    seconds, read = timing
    row = {
        "Workload": str(workload),
        "Tokens/s": f"{workload.timed_tokens / seconds:.1f}",
        "ms": f"{1e3 * seconds:.2f}",
    }
    if read:
        row["GB read"] = f"{read.bytes / 1e9:.3f}"
        row["Of the limit"] = f"{read.bytes / bandwidth / seconds:.0%}"
    if read and read.experts:
        row["Experts"] = f"{statistics.mean(read.experts):.1f}"
    return row


def _table(rows: Sequence[Row]) -> str:
    return str(tabulate.tabulate(rows, "keys", "github", disable_numparse=True))


def _beside(peer: str, workload: Workload, ours: Timing, seconds: float) -> Row:
    return {
        f"{peer}'s tokens/s": f"{workload.timed_tokens / seconds:.1f}",
        "Speed-up": f"{seconds / ours.seconds:.2f}x",
    }


def _add_llama_cpp(
    checkpoint: Checkpoint, timings: dict[Workload, Timing], rows: Sequence[Row]
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(checkpoint, GgufFile):
            path = checkpoint.path
        else:
            path = Path(scratch, "random.gguf")
            beside_llama_cpp.save(checkpoint, path)
        for row, (workload, ours) in zip(rows, timings.items(), strict=True):
            seconds = beside_llama_cpp.measure(path, workload, _ROUNDS.value)
            row.update(_beside("llama.cpp", workload, ours, seconds))


def _ask_vllm(
    checkpoint: Checkpoint, workloads: Sequence[Workload], what: str
) -> list[float]:
    format = options.QUANTIZATION.value
    # Its first choice for these routes inside the kernel, and reports no experts.
    hides_experts = what == "routing" and format == "mxfp4"
    settings = {"moe_backend": "marlin"} if hides_experts else {}
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(checkpoint, Folder):
            folder, load_format = checkpoint.path, "auto"
        else:
            folder, load_format = Path(scratch), "dummy"
            beside_vllm.save_config(checkpoint.config, format, folder)
        return beside_vllm.measure(
            workloads,
            _ROUNDS.value,
            what,
            model=str(folder),
            load_format=load_format,
            dtype=options.DTYPE.value,
            kv_cache_dtype=options.KV_DTYPE.value,
            max_num_batched_tokens=options.STEP_TOKENS.value,
            **settings,
        )


def _add_vllm(
    checkpoint: Checkpoint, timings: dict[Workload, Timing], rows: Sequence[Row]
) -> None:
    print(_table(rows), file=sys.stderr)  # vLLM takes minutes to start.
    if "speed" in _VLLM.value:
        theirs = _ask_vllm(checkpoint, list(timings), "speed")
        for row, workload, seconds in zip(rows, timings, theirs, strict=True):
            row.update(_beside("vLLM", workload, timings[workload], seconds))
    if "plugin" in _VLLM.value:
        plugged = _ask_vllm(checkpoint, list(timings), "plugin")
        for row, workload, seconds in zip(rows, timings, plugged, strict=True):
            row["With the plug-in"] = f"{workload.timed_tokens / seconds:.1f}"
    if "routing" in _VLLM.value and any("Experts" in row for row in rows):
        counts = _ask_vllm(checkpoint, list(timings), "routing")
        for row, count in zip(rows, counts, strict=True):
            row["vLLM's experts"] = f"{count:.1f}" if count else ""


def main(_: Sequence[str]) -> None:
    if torch.distributed.is_torchelastic_launched():
        raise app.UsageError("The benchmark runs on one device, without torchrun.")
    workloads = _workloads()
    if _VLLM.value:
        _check_vllm(workloads)
    if _LLAMA_CPP.value:
        _check_llama_cpp(workloads)
    model, checkpoint = options.load()
    if not workloads:
        beside_transformers.compare(model, checkpoint, _TOKENS.value, _ROUNDS.value)
        return

    timings = {w: throughput.measure(model, w, _ROUNDS.value) for w in workloads}
    device = model.embedding.device
    del model
    bandwidth = (
        1e9 * _BANDWIDTH.value if _BANDWIDTH.value else traffic.bandwidth(device)
    )
    torch.cuda.empty_cache()  # vLLM needs the room.
    rows = [_row(workload, timing, bandwidth) for workload, timing in timings.items()]
    try:
        if _VLLM.value:
            _add_vllm(checkpoint, timings, rows)
        if _LLAMA_CPP.value:
            _add_llama_cpp(checkpoint, timings, rows)
    except subprocess.CalledProcessError as error:
        raise SystemExit("vLLM failed, as its log above tells.") from error
    finally:
        print(_table(rows))
        print(f"The limit is that of {bandwidth / 1e9:.0f} GB/s.")


if __name__ == "__main__":
    app.run(main)
