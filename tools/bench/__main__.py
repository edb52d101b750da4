"""Times each operator beside its peers, after checking every result."""

import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import torch
from absl import app, flags
from tqdm import tqdm

from infini import ops

from . import runner, timing
from .case import SIZES
from .report import Report

_OPERATORS = runner.operators()
_HAS_GPU_KERNELS = 0 in ops.Add.active_implementation_indices("cuda")


def _subset(
    name: str, default: Sequence[str], choices: Sequence[str]
) -> flags.FlagHolder[list[str]]:
    names = ", ".join(choices)
    flag = flags.DEFINE_list(name, list(default), f"Some of {names}.")
    flags.register_validator(flag, set(choices).issuperset, f"choose among {names}")
    return flag


_DEVICE = flags.DEFINE_enum(
    "device",
    None,
    ["cpu", "cuda", "nvidia"],
    "By default the GPU, if this build can use one.",
)
_OPS = _subset("ops", list(_OPERATORS), list(_OPERATORS))
_DTYPES = _subset("dtypes", ["float32", "bfloat16"], ["float32", "bfloat16", "float16"])
_SIZES = _subset("sizes", SIZES[:1], SIZES)
_PEERS = _subset("peers", runner.PEERS, runner.PEERS)
_JSON = flags.DEFINE_string("json", None, "A file to write the results to.")
_PLOT = flags.DEFINE_string("plot", None, "An image file to draw the speed-ups in.")


def _device() -> str:
    usable = _HAS_GPU_KERNELS and torch.cuda.is_available()
    if _DEVICE.value == "cpu" or not (_DEVICE.value or usable):
        return "cpu"
    if not _HAS_GPU_KERNELS:
        raise app.UsageError("This build has no GPU kernels; use --config=nvidia.")
    if not usable:
        raise app.UsageError(f"torch {torch.__version__} sees no GPU.")
    return "cuda"


def _output_path(flag: flags.FlagHolder[str | None]) -> Path | None:
    if not flag.value:
        return None
    # Under `bazel run`, the caller's folder is not the current one.
    path = Path(
        os.environ.get("BUILD_WORKING_DIRECTORY", ""), os.path.expanduser(flag.value)
    )
    if not path.parent.is_dir():
        raise app.UsageError(f"--{flag.name}: there is no folder {path.parent}")
    return path


def _machine(device: str) -> str:
    if device == "cuda":
        return str(torch.cuda.get_device_name())
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.split(":")[1].strip() for line in lines if "model name" in line), "CPU"
    )
    return f"{model}, {ops.get_num_threads()} threads, {ops.simd_target()}"


def _versions() -> dict[str, str]:
    found = {d.name.replace("_", "-"): d.version for d in metadata.distributions()}
    peers = {
        k: v for k, v in found.items() if k in ("liger-kernel", "flashinfer-python")
    }
    return {"infiniops": ops.__version__, "torch": str(torch.__version__), **peers}


def main(argv: Sequence[str]) -> None:
    if len(argv) > 1:
        raise app.UsageError(f"Unexpected arguments: {' '.join(argv[1:])}")
    device = _device()
    json_path, plot_path = _output_path(_JSON), _output_path(_PLOT)
    torch.manual_seed(0)
    report = Report(_machine(device), _versions(), timing.bandwidth_limit(device), [])
    rows = [
        (op, case, dtype)
        for op in _OPS.value
        for case in _OPERATORS[op].cases(device)
        for dtype in _DTYPES.value
        if case.sizes in _SIZES.value and (case.takes_float32 or dtype != "float32")
    ]
    with tqdm(rows, unit="case", file=sys.stderr) as progress:
        for op, case, dtype in progress:
            progress.set_description(f"{op} {case.label} {dtype}")
            report.results.append(
                runner.run(op, _OPERATORS[op], case, device, dtype, _PEERS.value)
            )
    print(report.table())
    if json_path:
        report.write_json(json_path)
    if plot_path:
        report.write_plot(plot_path)


if __name__ == "__main__":
    app.run(main)
