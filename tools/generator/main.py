"""Writes an operator's generated files from its schema."""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags

from tools.generator import parser, render, triton_source

_NAME = flags.DEFINE_string("name", None, "The operator's name.", required=True)
_SCHEMA = flags.DEFINE_string("schema", None, "Its schema.py.", required=True)
_KERNEL = flags.DEFINE_multi_string("kernel", [], "A kernel, as PLATFORM=SOURCE.")
_VARIANTS = flags.DEFINE_multi_string("variants", [], "Variants, as PLATFORM=COUNT.")
_TRITON = flags.DEFINE_string("triton", None, "Its triton_kernel.py, if it has one.")
_LAUNCH = flags.DEFINE_string("triton_launch", "", "That kernel's triton_launch.cc.")
_ATEN = flags.DEFINE_string("aten", "", "Its aten.cc, or an overload of ATen.")
_CHECKS = flags.DEFINE_string(
    "checks", "checks.cc", "Its checks, as they are included."
)
_HOST_ONLY = flags.DEFINE_bool("host_only", False, "Whether its kernel is plain C++.")
_OUTPUT = flags.DEFINE_string("output", None, "The folder to write.", required=True)


def main(_: Sequence[str]) -> None:
    try:
        op = parser.parse(Path(_SCHEMA.value), _NAME.value)
        triton = None
        if _TRITON.value:
            triton = triton_source.parse(Path(_TRITON.value), op.name, _LAUNCH.value)
    except parser.SchemaError as error:
        sys.exit(str(error))
    if op.named and _ATEN.value and not _ATEN.value.endswith(".cc"):
        sys.exit(
            f"{_SCHEMA.value}: `{_ATEN.value}` lacks the Named parameters; write aten.cc"
        )
    kernels = dict(kernel.split("=", 1) for kernel in _KERNEL.value)
    counts = (entry.split("=", 1) for entry in _VARIANTS.value)
    variants = {platform: int(count) for platform, count in counts}
    files = render.render(
        op, kernels, variants, triton, _ATEN.value, _CHECKS.value, _HOST_ONLY.value
    )
    for name, text in files.items():
        Path(_OUTPUT.value, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    app.run(main)
