"""Which of our times have grown between two reports."""

import statistics

from . import tables
from .contenders import OURS
from .results import Key, Report

SLOWER = 1.03


def _times(report: Report) -> dict[Key, float]:
    return {
        r.key: r.microseconds[OURS] for r in report.results if OURS in r.microseconds
    }


def compare(before: Report, after: Report) -> tuple[str, bool]:
    """Returns the rows that are over 3% slower or now fail, and whether there is none."""
    old, new = _times(before), _times(after)
    ratios = {key: new[key] / old[key] for key in old if key in new}
    if not ratios:
        return "No row was timed in both.", False
    lines = [
        [
            *key,
            tables.number(old[key]),
            tables.number(new[key]),
            f"{ratios[key] - 1:+.1%}",
        ]
        for key in sorted(ratios, key=ratios.__getitem__, reverse=True)
        if ratios[key] > SLOWER
    ]
    lines += [
        [*result.key, tables.number(old[result.key]), "failed", ""]
        for result in after.results
        if result.key in old and result.key not in new
    ]
    unmeasured = old.keys() - {result.key for result in after.results}
    columns = ["Operator", "Case", "Dtype", ">Before, µs", ">After, µs", ">Change"]
    text = (
        f"Before: {before.machine}. After: {after.machine}.\n"
        f"{len(ratios)} rows were timed in both, and {len(unmeasured)} only before."
        f" Their time changed by {statistics.geometric_mean(ratios.values()) - 1:+.1%}"
        f" in the geometric mean.\nOver {SLOWER - 1:.0%} slower:\n\n"
    )
    return text + tables.markdown(columns, lines), not lines
