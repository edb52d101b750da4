"""The distribution's core metadata, from pyproject.toml."""

import tomli
from pyproject_metadata import StandardMetadata

from .version import SOURCE


def load(version: str) -> StandardMetadata:
    pyproject = tomli.loads((SOURCE / "pyproject.toml").read_text("utf-8"))
    pyproject["project"]["dynamic"].remove("version")
    pyproject["project"]["version"] = version
    return StandardMetadata.from_pyproject(pyproject, SOURCE)


def stem(metadata: StandardMetadata) -> str:
    """Returns what the names of its archives and folders start with."""
    return f"{metadata.name}-{metadata.version}"


def entry_points(metadata: StandardMetadata) -> str:
    """Returns the text of entry_points.txt."""
    return "".join(
        f"[{group}]\n"
        + "".join(f"{name} = {value}\n" for name, value in points.items())
        for group, points in metadata.entrypoints.items()
    )
