"""Writes a config's generated files from its declaration."""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags

from tools.generator import config, parser

_SCHEMA = flags.DEFINE_string("schema", None, "Its `<name>.py`.", required=True)
_OUTPUT = flags.DEFINE_string("output", None, "The folder to write.", required=True)


def main(_: Sequence[str]) -> None:
    path = Path(_SCHEMA.value)
    try:
        files = config.render(config.parse(path, path.stem))
    except parser.SchemaError as error:
        sys.exit(str(error))
    for name, text in files.items():
        Path(_OUTPUT.value, name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    app.run(main)
