"""Packs the built `infini.ops` package into a wheel in the workspace's dist/."""

import os
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomli
from absl import app, flags, logging
from wheel.wheelfile import WheelFile

_VERSION = flags.DEFINE_string("version", None, "The wheel's version.", required=True)
_OUTPUT = flags.DEFINE_string(
    "output", "dist", "The folder to write, from the workspace's root."
)

_SOURCE = Path(__file__).parent.parent


def _metadata(version: str) -> Iterator[str]:
    project = tomli.loads((_SOURCE / "pyproject.toml").read_text("utf-8"))["project"]
    yield "Metadata-Version: 2.1"
    yield f"Name: {project['name']}"
    yield f"Version: {version}"
    yield f"Summary: {project['description']}"
    yield f"Requires-Python: {project['requires-python']}"
    yield "Description-Content-Type: text/markdown"
    yield from (f"Requires-Dist: {name}" for name in project["dependencies"])
    for extra, names in project["optional-dependencies"].items():
        yield f"Provides-Extra: {extra}"
        yield from (f'Requires-Dist: {name}; extra == "{extra}"' for name in names)
    yield ""
    yield (_SOURCE / project["readme"]).read_text("utf-8")


def main(_: Sequence[str]) -> None:
    logging.set_verbosity(logging.WARNING)  # WheelFile logs each file.
    site = _SOURCE / "bindings" / "python" / "python"
    tag = f"cp310-abi3-{sysconfig.get_platform().replace('-', '_')}"
    name = f"infiniops-{_VERSION.value}"
    folder = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], _OUTPUT.value)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{tag}.whl"
    with WheelFile(path, "w") as wheel:
        for file in sorted(site.rglob("*")):
            if file.is_file():
                wheel.writestr(str(file.relative_to(site)), file.read_bytes())
        wheel.writestr(
            f"{name}.dist-info/METADATA", "\n".join(_metadata(_VERSION.value))
        )
        wheel.writestr(
            f"{name}.dist-info/WHEEL",
            f"Wheel-Version: 1.0\nGenerator: infiniops\nRoot-Is-Purelib: false\nTag: {tag}\n",
        )
    print(path)


if __name__ == "__main__":
    app.run(main)
