"""The code blocks of the manual. As a program, it writes each `<page>_<number>.inc`."""

import re
import sys
from pathlib import Path


def pages():
    return {p.stem: p for p in [Path("README.md"), *Path("docs").glob("*.md")]}


def blocks(page, *languages):
    text = pages()[page].read_text()
    found = re.findall(r"^```(\w+)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    return [code for language, code in found if language in languages]


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        page, number = path.stem.rsplit("_", 1)
        path.write_text(blocks(page, "c", "cpp")[int(number)])
