"""Results as a picture."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from . import tables
from .results import Report


def description(report: Report) -> str:
    """Returns the picture in words, which its file holds too."""
    return "; ".join(
        f"{family} {tables.ratio(tables.mean(results))}"
        f" ({' '.join(tables.ratio(result.speedup) for result in results)})"
        for family, results in tables.by_family(report).items()
    )


def draw(report: Report, path: Path) -> None:
    """Draws each row's speed-up as a dot, and each family's mean as a diamond."""
    families = tables.by_family(report)
    figure = Figure(figsize=(8, 1.4 + 0.27 * len(families)), layout="constrained")
    axes = figure.subplots()
    dots = [
        (tables.speedup(result), place)
        for place, results in enumerate(families.values())
        for result in results
    ]
    means = [tables.mean(results) for results in families.values()]
    places = range(len(families))
    axes.scatter(
        [x for x, _ in dots], [y for _, y in dots], 14, alpha=0.5, label="A row"
    )
    axes.scatter(means, places, 36, marker="D", label="Geometric mean")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}x" if x >= 1 else f"1/{1 / x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    names = (f"{f}  {tables.ratio(m)}" for f, m in zip(families, means, strict=True))
    axes.set_yticks(places, list(names))
    axes.set_xlabel(f"Speed-up over the best peer: {report.machine}")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    # An SVG has the same bytes every time.
    metadata = {"Creator": None, "Date": None, "Description": description(report)}
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "infiniops"}):
        figure.savefig(path, metadata=metadata if path.suffix == ".svg" else None)
