"""Jinja, as both generators use it."""

from collections.abc import Mapping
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


def render(
    templates: jinja2.Environment, stem: str, name: str, context: Mapping[str, object]
) -> dict[str, str]:
    """Returns the text of each template `<stem>*.jinja`, by its file's name `<name>*`."""
    return {
        name + template.removeprefix(stem).removesuffix(".jinja"): (
            templates.get_template(template).render(context)
        )
        for template in templates.list_templates()
        if template.startswith(stem)
    }
