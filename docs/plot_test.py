import re
from xml.etree import ElementTree

import pytest

from docs import plot
from tools.bench import chart, results
from tools.bench.case import Family

STALE = "run ./bazelw run //docs:plot"


@pytest.mark.parametrize("page", plot.PAGES, ids=str)
def test_the_tables_are_current(page):
    text = page.read_text()
    assert "<!-- end -->" in text
    assert plot.filled(text, results.read(plot.DATA)) == text, STALE


def test_the_plot_is_current():
    drawn = ElementTree.parse(plot.PLOT).findtext(".//{*}description", "")
    assert drawn == chart.description(plot.plotted(results.read(plot.DATA))), STALE


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_family_s_rows_are_listed_once(device):
    rows = [
        results.Result(
            "op", f"case {family.name}.", "bfloat16", family.value, 0, 8, times
        )
        for family in Family
        for times in [{"infiniops": 1.0, "torch": 2.0}]
    ]
    report = results.Report("a machine", {}, 1e9, False, rows)
    page = plot.filled(plot.PAGES[1].read_text(), {device: report})
    listed = re.findall(r"^\| `op` +\| case (\w+)\.", page, re.MULTILINE)
    assert sorted(listed) == sorted(family.name for family in Family)
