"""Times each operator beside its peers, after checking every result."""

import contextlib
import dataclasses
import math
import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from absl import app, flags, logging
from tqdm import tqdm

from infini import ops

from . import comparison, machine, results, rows, tables
from .case import SIZES
from .contenders import PEERS, is_installed, peer_of
from .pool import Pool
from .results import ABSENT, NOT_SELECTED, Report, Result
from .rows import Row
from .runner import Terms
from .worker import CrashError

_OPERATORS = rows.operators()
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
_CASES = flags.DEFINE_string(
    "cases", "", "A regular expression that must be found in a row's case."
)
_DTYPES = _subset("dtypes", rows.DTYPES[:1], rows.DTYPES)
_SIZES = _subset("sizes", SIZES, SIZES)
_PEERS = _subset("peers", list(PEERS), list(PEERS))
_JSON = flags.DEFINE_string("json", None, "A file to add the results to, row by row.")
_RESUME = flags.DEFINE_bool("resume", False, "Skip the rows that --json has in full.")
_PLOT = flags.DEFINE_string("plot", None, "An image file to draw the speed-ups in.")
_OVERLAP = flags.DEFINE_bool(
    "overlap", False, "Let a GPU call start by PDL before the last has ended."
)
_JOBS = flags.DEFINE_integer(
    "jobs", 1, "Processes that import and compile before any row is timed.", 1
)
_WARM_UP = flags.DEFINE_float(
    "warm_up", math.inf, "Seconds after which those take up no further row.", 0
)
_TIMEOUT = flags.DEFINE_float("timeout", 900, "Seconds that one row may take.", 1)
_COMPARE = flags.DEFINE_list(
    "compare", [], "Two files of results. Lists the rows that are slower in the second."
)
flags.register_validator(_COMPARE, lambda files: len(files) in (0, 2), "give two files")


def _device() -> str:
    usable = _HAS_GPU_KERNELS and torch.cuda.is_available()
    if _DEVICE.value == "cpu" or not (_DEVICE.value or usable):
        return "cpu"
    if not _HAS_GPU_KERNELS:
        raise app.UsageError("This build has no GPU kernels; use --config=nvidia.")
    if not usable:
        raise app.UsageError(f"torch {torch.__version__} sees no GPU.")
    return "cuda"


def _path(name: str) -> Path:
    # Under `bazel run`, the caller's folder is not the current one.
    path = Path(os.environ.get("BUILD_WORKING_DIRECTORY", ""), os.path.expanduser(name))
    if not path.parent.is_dir():
        raise app.UsageError(f"There is no folder {path.parent}.")
    return path


def _read(path: Path) -> dict[str, Report]:
    try:
        return results.read(path)
    except (OSError, ValueError) as error:
        raise app.UsageError(str(error)) from error


def _compare() -> bool:
    before, after = (_read(_path(name)) for name in _COMPARE.value)
    verdicts = [comparison.compare(before[d], after[d]) for d in before if d in after]
    if not verdicts:
        raise app.UsageError("The files have no device in common.")
    print("\n\n".join(text for text, _ in verdicts))
    return all(passed for _, passed in verdicts)


def _is_complete(result: Result | None) -> bool:
    """Whether measuring the row again would add no contender."""
    if result is None or result.failures:
        return False
    missing = {
        peer_of(name)
        for name, why in result.left_out.items()
        if why in (ABSENT, NOT_SELECTED)
    }
    return not any(map(is_installed, missing.intersection(_PEERS.value)))


def _selected(every: Sequence[Row], earlier: dict[results.Key, Result]) -> list[Row]:
    try:
        pattern = re.compile(_CASES.value)
    except re.error as error:
        raise app.UsageError(f"--cases is no regular expression: {error}.") from error
    named = [r for r in every if r.op in _OPS.value and pattern.search(r.label)]
    if _CASES.value and not named:
        raise app.UsageError("--cases matches no case of these operators.")
    return [
        row
        for row in named
        if row.dtype in _DTYPES.value
        and row.case.sizes in _SIZES.value
        and not (_RESUME.value and _is_complete(earlier.get(row.key)))
    ]


def _report(pool: Pool, device: str, earlier: Report | None) -> Report:
    """Returns the report to add to."""
    try:
        report = pool.call(machine.blank_report, device, _OVERLAP.value)
    except CrashError as error:
        sys.exit(f"Nothing can be timed on {device}: {error}")
    if not earlier:
        return report
    if (earlier.machine, earlier.overlap) != (report.machine, report.overlap):
        raise app.UsageError(
            f"--json has results of {earlier.machine} with --overlap={earlier.overlap},"
            " which cannot be mixed with this run's. Name another file."
        )
    # A limit measured on a busy host would inflate the rates of the rows that stay.
    limit = max(earlier.bandwidth_limit, report.bandwidth_limit)
    versions = earlier.versions | report.versions
    return dataclasses.replace(report, versions=versions, bandwidth_limit=limit)


def _run() -> bool:
    device = _device()
    json_path, plot_path = (_path(f.value) if f.value else None for f in (_JSON, _PLOT))
    reports = _read(json_path) if json_path and json_path.exists() else {}
    known = {r.key: r for r in reports[device].results} if device in reports else {}
    every = rows.rows(_OPERATORS.values(), device)
    selected = _selected(every, known)
    terms = Terms(_PEERS.value, _OVERLAP.value)
    with contextlib.closing(Pool(terms, _JOBS.value, _TIMEOUT.value)) as pool:
        reports[device] = report = _report(pool, device, reports.get(device))
        if _JOBS.value > 1:
            start = time.monotonic()
            count = pool.warm_up(selected, _WARM_UP.value)
            logging.info(
                "Warmed up %d rows in %.0f s.", count, time.monotonic() - start
            )
        for row in tqdm(selected, unit="row", disable=None):
            known[row.key] = result = pool.measure(row)
            for name, why in result.failures.items():
                logging.error("%s, %s: %s %s", row.op, row.label, name, why)
            # Rows that no case has any more leave the file.
            report.results = [known[r.key] for r in every if r.key in known]
            if json_path:
                results.write(json_path, reports)
    report.results = [known[r.key] for r in every if r.key in known]
    print(tables.everything(report))
    if plot_path:
        from . import chart  # Matplotlib takes a second to import.

        chart.draw(report, plot_path)
    return not any(known[row.key].failures for row in selected)


def main(argv: Sequence[str]) -> None:
    if len(argv) > 1:
        raise app.UsageError(f"Unexpected arguments: {' '.join(argv[1:])}")
    if not (_compare() if _COMPARE.value else _run()):
        sys.exit(1)


if __name__ == "__main__":
    app.run(main)
