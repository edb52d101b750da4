"""What a report says of the machine and its software."""

from importlib import metadata
from pathlib import Path

import torch

from infini import ops

from . import timing
from .results import Report

_DISTRIBUTIONS = ("vllm", "liger-kernel", "flashinfer-python", "triton")


def _name(device: str) -> str:
    if device == "cuda":
        return str(torch.cuda.get_device_name())
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.split(":")[1].strip() for line in lines if "model name" in line), "CPU"
    )
    return f"{model}, {ops.get_num_threads()} threads, {ops.simd_target()}"


def _versions(device: str) -> dict[str, str]:
    versions = {"infiniops": ops.__version__, "torch": str(torch.__version__)}
    for name in _DISTRIBUTIONS if device == "cuda" else ():
        if found := next(iter(metadata.distributions(name=name)), None):
            versions[name] = found.version
    return versions


def blank_report(device: str, overlap: bool) -> Report:
    limit = round(timing.bandwidth_limit(device, overlap))
    return Report(_name(device), _versions(device), limit, overlap)
