"""The distribution's core metadata, from pyproject.toml."""

import tomli
from pyproject_metadata import StandardMetadata

from .version import SOURCE

# The `nvidia` extra of a build for CUDA 12. torch's builds for 12.8 bring that release.
_CUDA_12_EXTRA = ["nvidia-cublas-cu12>=12.8,<13"]


def load(version: str, cuda: str = "13") -> StandardMetadata:
    pyproject = tomli.loads((SOURCE / "pyproject.toml").read_text("utf-8"))
    pyproject["project"]["dynamic"].remove("version")
    pyproject["project"]["version"] = version
    if cuda == "12":
        pyproject["project"]["optional-dependencies"]["nvidia"] = _CUDA_12_EXTRA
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
