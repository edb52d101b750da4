"""Jinja, as both generators use it."""

from pathlib import Path

import jinja2


def environment(generator: str) -> jinja2.Environment:
    """Returns the templates that lie beside the file `generator`."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(generator).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
