"""Results as Markdown."""

import collections
import statistics
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from .case import Family
from .contenders import OURS, PEERS, peer_of
from .results import ABSENT, FAILED, NOT_SELECTED, UNSUPPORTED, Report, Result

BEHIND = 0.95  # A speed-up below this is a loss.
_FLOPS_PER_BYTE = 100  # Above this, a rate is of arithmetic.


def markdown(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A column whose title starts with ">" is aligned right."""
    if not rows:
        return "None."
    align = ["right" if title.startswith(">") else "left" for title in columns]
    titles = [title.removeprefix(">") for title in columns]
    cells = [[str(cell).replace("|", "/") for cell in row] for row in rows]
    return str(tabulate(cells, titles, "pipe", disable_numparse=True, colalign=align))


def number(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def ratio(speedup: float | None) -> str:
    return f"{speedup:.2f}x" if speedup else ""


def speedup(result: Result) -> float:
    return result.speedup or 0


def mean(results: Iterable[Result]) -> float:
    return statistics.geometric_mean(map(speedup, results))


def by_family(report: Report) -> dict[str, list[Result]]:
    """Returns the rows that enter a mean: those of kernels, with a peer."""
    families: dict[str, list[Result]] = {family.value: [] for family in Family}
    for result in report.results:
        if result.speedup and not result.is_host_time:
            families.setdefault(result.family, []).append(result)
    return {family: results for family, results in families.items() if results}


def dtypes(report: Report) -> list[str]:
    return sorted({result.dtype for result in report.results})


def _case(report: Report, result: Result) -> str:
    return f"{result.case}, {result.dtype}" if dtypes(report)[1:] else result.case


def setting(report: Report) -> str:
    versions = ", ".join(f"{name} {value}" for name, value in report.versions.items())
    return (
        f"{report.machine}, in {' and '.join(dtypes(report))}, with {versions}.\n"
        f"The bandwidth limit is {report.bandwidth_limit / 1e9:.0f} GB/s."
        + (" Calls could overlap by PDL." if report.overlap else "")
    )


def families(report: Report) -> str:
    """Each family's geometric mean, and its worst row."""
    lines = []
    for family, results in by_family(report).items():
        worst = min(results, key=speedup)
        where = f"`{worst.op}`: {_case(report, worst)}"
        lines.append(
            [family, len(results), ratio(mean(results)), ratio(worst.speedup), where]
        )
    return markdown(["Family", ">Rows", ">Mean", ">Worst", "Worst row"], lines)


def peers(report: Report) -> str:
    """In how many rows each peer took part, and why not in the others."""
    outcomes = ["timed", FAILED, UNSUPPORTED, ABSENT, NOT_SELECTED]
    counts: dict[str, collections.Counter[str]] = {
        p: collections.Counter() for p in PEERS
    }
    for result in report.results:
        found = [(name, "timed") for name in result.peers]
        found += [
            (name, why.partition(":")[0]) for name, why in result.left_out.items()
        ]
        for peer in counts:
            # A peer with several kernels counts once, by the one that did best.
            if own := [outcome for name, outcome in found if peer_of(name) == peer]:
                counts[peer][min(own, key=outcomes.index)] += 1
    lines = [
        [f"`{peer}`", *(count[outcome] or "" for outcome in outcomes)]
        for peer, count in counts.items()
        if count
    ]
    return markdown(["Peer", *(f">{name.capitalize()}" for name in outcomes)], lines)


def _rate(report: Report, result: Result) -> str:
    seconds = result.microseconds[OURS] / 1e6
    if result.flops > _FLOPS_PER_BYTE * result.bytes:
        return f"{number(result.flops / seconds / 1e12)} TFLOP/s"
    return f"{result.bytes / seconds / report.bandwidth_limit:.0%}"


def _peer_times(result: Result) -> str:
    times = [f"{name} {number(result.microseconds[name])}" for name in result.peers]
    absent = [peer_of(name) for name, why in result.left_out.items() if why == ABSENT]
    failed = [name for name in result.failures if name != OURS]
    times += [f"{name} {FAILED}" for name in failed]
    times += [f"{peer} {ABSENT}" for peer in dict.fromkeys(absent)]
    return ", ".join(times)


def rows(report: Report, results: Sequence[Result]) -> str:
    """Each row's times, in microseconds. Host times have no rate."""
    has_rate = not all(result.is_host_time for result in results)
    lines = []
    for result in results:
        ours = result.microseconds.get(OURS)
        line = [
            f"`{result.op}`",
            _case(report, result),
            number(ours) if ours else FAILED,
        ]
        if has_rate:
            line.append(_rate(report, result) if ours else "")
        lines.append([*line, ratio(result.speedup), _peer_times(result)])
    rate = [">Rate"] if has_rate else []
    return markdown(["Operator", "Case", ">µs", *rate, ">Speed-up", "Peers, µs"], lines)


def failures(report: Report) -> str:
    lines = [
        [f"`{result.op}`", _case(report, result), name, why.partition(": ")[2]]
        for result in report.results
        for name, why in result.failures.items()
    ]
    return markdown(["Operator", "Case", "Contender", "Error"], lines)


def everything(report: Report) -> str:
    """The whole report, with its summary last."""
    sections = {
        "Kernels": rows(report, [r for r in report.results if not r.is_host_time]),
        "Host time": rows(report, [r for r in report.results if r.is_host_time]),
        "Failures": failures(report),
        "Rows of each peer": peers(report),
        "Speed-up over the best peer": families(report),
    }
    parts = [f"{title}:\n\n{table}" for title, table in sections.items()]
    return "\n\n".join([setting(report), *parts])
