"""Tests every operator on the local device, and writes a report."""

import concurrent.futures
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from absl import app, flags

from infini import ops
from infini.ops.selftest import suite

_DEVICE = flags.DEFINE_string(
    "device", None, "torch's device type. By default the accelerator's."
)
_OPS = flags.DEFINE_list("ops", [], "Operators, and `aten` for all ATen-only ones.")
_FULL = flags.DEFINE_bool(
    "full", False, "Add all implementations, torch.compile, and huge tensors."
)
_FILTER = flags.DEFINE_string("filter", None, "Selects cases, as pytest's -k does.")
_JOBS = flags.DEFINE_integer(
    "jobs", min(4, os.cpu_count() or 1), "Operators to test at once.", lower_bound=1
)
_REPORT = flags.DEFINE_string("report", "infiniops-report.json", "The file to write.")

_ACCELERATORS = ("cuda", "musa", "mlu", "npu")
_SLOW_CASES = ("2_to_the_31", "opcheck", "symbolic", "compiles")


def _choose_device() -> str:
    present = [name for name in _ACCELERATORS if not ops.unavailable_reason(name)]
    device = _DEVICE.value or next(iter(present), None)
    if not device:
        raise app.UsageError("torch sees no accelerator; --device=cpu tests the CPU.")
    if reason := ops.unavailable_reason(device):
        raise app.UsageError(f"Cannot test on {device}: {reason}.")
    if device != "cpu" and not hasattr(torch, device):
        raise app.UsageError(
            f"--device takes torch's name, such as cuda; got {device}."
        )
    return device


def _selection(name: str, device: str) -> str:
    """The harness names a case by its device and implementation, as in `cuda-8`."""
    terms = [device if name == suite.ATEN_ONLY else f"{device}-"]
    if not _FULL.value:
        is_native = 0 in ops.Add.active_implementation_indices(device)
        others = [f"{device}-8", f"{device}-10"] * is_native
        terms += [f"not {word}" for word in [*others, *_SLOW_CASES]]
    if _FILTER.value:
        terms.append(f"({_FILTER.value})")
    return " and ".join(terms)


def _run(names: Sequence[str], device: str) -> dict[str, suite.Outcome]:
    outcomes, tests = {}, suite.tests()
    with (
        tempfile.TemporaryDirectory(prefix="infiniops-") as folder,
        concurrent.futures.ThreadPoolExecutor(_JOBS.value) as pool,
    ):
        suite.unpack(Path(folder))

        def run(name: str) -> suite.Outcome:
            return suite.run(
                Path(folder), tests[name], device, _selection(name, device)
            )

        running = {pool.submit(run, name): name for name in names}
        for future in concurrent.futures.as_completed(running):
            name = running[future]
            outcomes[name] = outcome = future.result()
            print(
                f"{name:34}{outcome.passed:5} passed{len(outcome.failed):5} failed"
                f"{len(outcome.skipped):5} skipped{outcome.seconds:6.0f} s",
                flush=True,
            )
    return {name: outcomes[name] for name in names}


def main(argv: Sequence[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"Unexpected argument: {argv[1]}")
    known = list(suite.tests())
    if unknown := [name for name in _OPS.value if name not in known]:
        raise app.UsageError(
            f"No operator {unknown[0]}; choose from {', '.join(known)}."
        )
    device = _choose_device()
    path = Path(os.environ.get("BUILD_WORKING_DIRECTORY", ""), _REPORT.value)
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise app.UsageError(f"--report: cannot write {path}.")

    host = subprocess.check_output([sys.executable, "-m", "infini.ops"], text=True)
    print(f"Testing on {device}, with torch {torch.__version__}.", flush=True)
    outcomes = _run(list(dict.fromkeys(_OPS.value)) or known, device)
    failed = [name for name, outcome in outcomes.items() if outcome.failed]
    report = {
        "passed": not failed,
        "device": device,
        "torch": torch.__version__,
        "full": _FULL.value,
        "filter": _FILTER.value,
        "host": host.splitlines(),
        "operators": {k: dataclasses.asdict(v) for k, v in outcomes.items()},
    }
    path.write_text(json.dumps(report, indent=2) + "\n")
    print(f"Failed: {', '.join(failed)}." if failed else "All passed.", f"See {path}.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    app.run(main)
