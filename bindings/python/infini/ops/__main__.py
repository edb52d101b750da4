"""Prints what this build of InfiniOps has, what runs on this host, and why not."""

import argparse
import functools
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from infini import ops

from . import _C, _cuda

_ATEN, _TRITON = 8, 10
_GPU_PLATFORMS = ("nvidia", "iluvatar", "metax", "moore", "hygon")
# torch's name for each platform's devices, where it is not "cuda".
_PLUG_INS = {"moore": "musa", "cambricon": "mlu", "ascend": "npu"}
_PLATFORMS = tuple(dict.fromkeys(["cpu", *_GPU_PLATFORMS, *_PLUG_INS]))
# Their implementation 0 leaves some calls to cuBLASLt.
_CUBLAS_USERS = ("conv", "cutlass_scaled_mm", "gemm", "linear", "matmul")

_probe = functools.cache(_cuda.probe)
_cublas_problem = functools.cache(_cuda.cublas_problem)


@functools.cache
def _operators() -> dict[str, Any]:
    """Returns the class of each compiled operator, by its function's name."""
    classes = {
        name: getattr(_C, "".join(map(str.capitalize, name.split("_"))), None)
        for name in dir(_C)
        if name.islower()
    }
    return {k: v for k, v in classes.items() if hasattr(v, "clear_cache")}


def _is_built(platform: str) -> bool:
    return platform in ("cpu", _C._gpu_platform)


@functools.cache
def _triton_problem() -> str | None:
    python = os.environ.get("INFINI_OPS_TRITON_PYTHON") or sys.executable
    # As the compiler's process does, it keeps the current folder off the path.
    check = "import sys; sys.path = list(filter(None, sys.path)); import triton"
    try:
        result = subprocess.run([python, "-c", check], capture_output=True, text=True)
    except OSError as error:
        cause = str(error)
    else:
        if result.returncode == 0:
            return None
        cause = result.stderr.strip().rpartition("\n")[2]
    return f"only cached kernels run, since {python} cannot import Triton: {cause}"


def _problem(name: str, platform: str, index: int) -> str | None:
    """Returns why an implementation that the build has cannot run here."""
    if platform != "nvidia" or index == _ATEN:
        return None
    if problem := _probe()[1]:
        return problem
    if index == _TRITON:
        return _triton_problem()
    return _cublas_problem() if index == 0 and name.startswith(_CUBLAS_USERS) else None


def _implementations(name: str, platform: str) -> dict[int, str | None]:
    """Returns each index, with the reason if it is unavailable."""
    active = _operators()[name].active_implementation_indices(platform)
    found = {index: _problem(name, platform, index) for index in active}
    if reason := ops.unavailable_reason(platform, _ATEN):
        found[_ATEN] = reason
    return dict(sorted(found.items()))


def _nvidia_devices() -> Iterator[tuple[str, str]]:
    cards, problem = _probe()
    if cards and not _is_built("nvidia"):
        problem = "this build has no kernels for it"
    for index, card in enumerate(cards):
        major, minor = card.capability
        text = f"{card.name}, sm_{major}{minor}, {card.memory_in_bytes / 2**30:.0f} GiB"
        reason = problem or card.problem
        yield f"nvidia:{index}", f"{text}; unavailable: {reason}" if reason else text
    if not cards:
        yield "nvidia", f"unavailable: {problem}"


def _torch_devices(platform: str) -> Iterator[tuple[str, str]]:
    if reason := ops.unavailable_reason(platform, _ATEN):
        if _is_built(platform):
            yield platform, f"unknown: {reason}"
        return
    backend = getattr(sys.modules["torch"], _PLUG_INS.get(platform, "cuda"))
    name_of = getattr(backend, "get_device_name", lambda _: "a device of torch's")
    for index in range(backend.device_count()):
        yield f"{platform}:{index}", name_of(index)


def _devices() -> Iterator[tuple[str, str]]:
    yield "cpu", f"SIMD target {ops.simd_target()}, threads: {ops.get_num_threads()}"
    if _C._gpu_platform in ("cpu", "nvidia"):
        yield from _nvidia_devices()
    for platform in _PLATFORMS[2:]:
        yield from _torch_devices(platform)


def _status(platform: str) -> str:
    if _is_built(platform):
        return "built"
    if platform in _GPU_PLATFORMS:
        return f"not in this build: install with `-C accelerator={platform}`"
    return f"ATen alone, with torch_{_PLUG_INS[platform]}"


def _section(title: str, rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip())


def _print_operators(platforms: Sequence[str]) -> None:
    rows = [["", *platforms]]
    reasons: dict[tuple[str, str], set[int]] = {}
    for name in _operators():
        rows.append([name])
        for platform in platforms:
            found = _implementations(name, platform)
            cell = [f"({i})" if reason else str(i) for i, reason in found.items()]
            rows[-1].append(" ".join(cell) or "-")
            for index, reason in found.items():
                if reason:
                    reasons.setdefault((platform, reason), set()).add(index)
    _section("Implementations (0-7 native, 8 ATen, 10 Triton)", rows)
    if names := ops.aten_operators():
        print(f"  {len(names)} more have ATen alone: see infini.ops.aten_operators()")
    if reasons:
        _section(
            "Unavailable",
            [
                [platform, " ".join(f"({i})" for i in sorted(indexes)), reason]
                for (platform, reason), indexes in sorted(reasons.items())
            ],
        )


def main() -> None:
    argparse.ArgumentParser("python -m infini.ops", description=__doc__).parse_args()
    print(f"InfiniOps {ops.__version__} in {os.path.dirname(__file__)}")
    _section("Platforms", [[name, _status(name)] for name in _PLATFORMS])
    devices = list(_devices())
    _section("Devices", devices)
    # torch may serve a card that this build has no kernels for.
    present = {name.partition(":")[0] for name, _ in devices if ":" in name}
    _print_operators([p for p in _PLATFORMS if _is_built(p) or p in present])


if __name__ == "__main__":
    main()
