"""Makes speed.svg, and the tables of benchmarks.md and the README, from benchmarks.json.

A page's text from `<!-- NAME DEVICE -->` to `<!-- end -->` is replaced. In
`<!-- rows DEVICE: FAMILY ... -->`, the families are those whose rows it lists.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from absl import app

from tools.bench import chart, results, tables
from tools.bench.case import Family
from tools.bench.contenders import PEERS, peer_of
from tools.bench.results import Report

DATA = Path("docs/benchmarks.json")
PLOT = Path("docs/speed.svg")
PAGES = (Path("README.md"), Path("docs/benchmarks.md"))

_REGION = re.compile(
    r"(<!-- (\w+) (\w+)(?:: ([\w ]+))? -->\n).*?(<!-- end -->)", re.DOTALL
)


def _losses(report: Report) -> list[results.Result]:
    every = (
        result for family in tables.by_family(report).values() for result in family
    )
    return sorted(
        (r for r in every if tables.speedup(r) < tables.BEHIND), key=tables.speedup
    )


def _headline(report: Report) -> str:
    families = tables.by_family(report)
    if not families:
        return "No peer has been measured."
    every = [result for family in families.values() for result in family]
    timed = {peer_of(name) for result in every for name in result.peers}
    means = sorted((tables.mean(family), name) for name, family in families.items())
    least, most = (
        f"{tables.ratio(mean)} ({name})" for mean, name in (means[0], means[-1])
    )
    worst = min(every, key=tables.speedup)
    return (
        f"{report.machine}, beside the best of"
        f" {', '.join(f'`{peer}`' for peer in PEERS if peer in timed)}:\n"
        f"the families' geometric means run from {least} to {most}.\n"
        f"{len(_losses(report))} of {len(every)} rows are below {tables.BEHIND}x."
        f" The worst is {tables.ratio(worst.speedup)}, for `{worst.op}`: {worst.case}."
    )


def _summary(report: Report) -> str:
    parts = [
        tables.setting(report),
        tables.families(report),
        "The number of rows in which each peer took part, or did not:",
        tables.peers(report),
    ]
    if any(result.failures for result in report.results):
        parts.append(tables.failures(report))
    return "\n\n".join(parts)


_TEXTS: dict[str, Callable[[Report], str]] = {
    "headline": _headline,
    "summary": _summary,
    "losses": lambda report: tables.rows(report, _losses(report)),
}


def filled(page: str, reports: Mapping[str, Report]) -> str:
    def region(match: re.Match[str]) -> str:
        start, name, device, families, end = match.groups()
        if device not in reports:
            text = "Not measured yet."
        elif name == "rows":
            shown = {Family[family].value for family in families.split()}
            rows = [r for r in reports[device].results if r.family in shown]
            text = tables.rows(reports[device], rows)
        else:
            text = _TEXTS[name](reports[device])
        return f"{start}\n{text}\n\n{end}"

    return _REGION.sub(region, page)


def plotted(reports: Mapping[str, Report]) -> Report:
    return reports.get("cuda", Report("not measured yet", {}, 0, overlap=False))


def main(_: Sequence[str]) -> None:
    root = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", ""))
    reports = results.read(root / DATA)
    for page in PAGES:
        (root / page).write_text(filled((root / page).read_text(), reports))
    chart.draw(plotted(reports), root / PLOT)


if __name__ == "__main__":
    app.run(main)
