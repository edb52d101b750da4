"""The results as a table, as JSON and as a plot."""

import dataclasses
import json
import statistics
from pathlib import Path

from tabulate import tabulate

from .case import OURS, Measure, Result
from .runner import PEERS


@dataclasses.dataclass
class Report:
    machine: str
    versions: dict[str, str]
    bandwidth_limit: float  # In bytes per second.
    results: list[Result]

    def table(self) -> str:
        names = [
            n for n in (OURS, *PEERS) if any(n in r.microseconds for r in self.results)
        ]
        headers = ["Operator", "Case", "Dtype", *names, "Speed-up", "Rate"]
        rows = [self._row(result, names) for result in self.results]
        align = ["left"] * 3 + ["right"] * (len(headers) - 3)
        versions = ", ".join(
            f"{name} {version}" for name, version in self.versions.items()
        )
        reasons = {
            f"{n} is left out of {r.op} in {r.dtype}: {why[:100]}"
            for r in self.results
            for n, why in r.left_out.items()
        }
        return "\n".join(
            [
                f"{self.machine}; {versions}.",
                f"Times are in microseconds. A rate in % is of the bandwidth limit, {self.bandwidth_limit / 1e9:.0f} GB/s.",
                "",
                tabulate(rows, headers, "pipe", disable_numparse=True, colalign=align),
                "",
                *self._summary(),
                *sorted(reasons),
            ]
        )

    def _summary(self) -> list[str]:
        speedups = [result.speedup for result in self.results if result.speedup]
        if not speedups:
            return []
        mean = statistics.geometric_mean(speedups)
        return [f"The geometric mean of {len(speedups)} speed-ups is {mean:.2f}x."]

    def _row(self, result: Result, names: list[str]) -> list[str]:
        def time(name: str) -> str:
            value = result.microseconds.get(name)
            return "" if value is None else f"{value:.{2 if value < 100 else 0}f}"

        rates = {
            Measure.THROUGHPUT: f"{result.bytes_per_second / self.bandwidth_limit:.0%}",
            Measure.ARITHMETIC: f"{result.flops / result.microseconds[OURS] / 1e6:.3g} TFLOP/s",
        }
        return [
            result.op,
            result.case,
            result.dtype,
            *map(time, names),
            f"{result.speedup:.2f}x" if result.speedup else "",
            rates.get(Measure(result.measure), ""),
        ]

    def write_json(self, path: Path) -> None:
        report = dataclasses.asdict(self)
        for row, result in zip(report["results"], self.results, strict=True):
            row.update(best_peer=result.best_peer, speedup=result.speedup)
        path.write_text(json.dumps(report, indent=2) + "\n")

    def write_plot(self, path: Path) -> None:
        from matplotlib.figure import Figure

        results = [result for result in self.results if result.speedup]
        rows = list(dict.fromkeys(f"{r.op}  {r.case}" for r in results))
        dtypes = list(dict.fromkeys(result.dtype for result in results))
        figure = Figure(figsize=(8, 1.2 + 0.32 * len(rows)), layout="constrained")
        axes = figure.subplots()
        for i, dtype in enumerate(dtypes):
            shown = [result for result in results if result.dtype == dtype]
            height = 0.8 / len(dtypes)
            places = [
                rows.index(f"{r.op}  {r.case}") - 0.4 + (i + 0.5) * height
                for r in shown
            ]
            bars = axes.barh(
                places, [r.speedup or 0 for r in shown], height, label=dtype
            )
            axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(rows)), rows)
        axes.set(
            title=self.machine,
            xlabel="Speed-up over the best peer",
            ylim=(len(rows), -1),
        )
        axes.legend()
        figure.savefig(path, dpi=110)
