"""Draws docs/speed.svg from the first GPU table of docs/benchmarks.md."""

import os
import statistics
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from absl import app
from matplotlib.figure import Figure

_OPERATORS = (
    "add",
    "softmax",
    "rms_norm",
    "layer_norm",
    "fused_add_rms_norm",
    "silu_and_mul",
    "reshape_and_cache_flash",
    "rotary_embedding",
)
_COLUMNS = {"Over eager PyTorch": 5, "Over the best peer": 6}


def _speedup(page: str, operator: str, column: int) -> float:
    """Returns the geometric mean of the operator's cases in bfloat16."""
    table = page.partition("\n### Memory-bound operators\n")[2].partition("\n#")[0]
    rows = [line for line in table.splitlines() if line.startswith(f"| `{operator}` ")]
    return statistics.geometric_mean(
        float(row.split("|")[column].partition("x")[0]) for row in rows
    )


def main(_: Sequence[str]) -> None:
    docs = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "docs")
    page = (docs / "benchmarks.md").read_text()
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "infiniops"})
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    for shift, (label, column) in zip((-0.2, 0.2), _COLUMNS.items(), strict=True):
        places = [i + shift for i in range(len(_OPERATORS))]
        speedups = [_speedup(page, operator, column) for operator in _OPERATORS]
        bars = axes.barh(places, speedups, 0.4, label=label)
        axes.bar_label(bars, fmt="%.2fx", padding=3, fontsize=8)
    axes.set_yticks(range(len(_OPERATORS)), _OPERATORS)
    axes.set_xlabel(
        "Speed-up on an H100 in bfloat16: geometric mean of the large cases"
    )
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    figure.savefig(docs / "speed.svg", metadata={"Creator": None, "Date": None})


if __name__ == "__main__":
    app.run(main)
