"""Installs libinfiniops with its headers, its CMake package and its pkg-config file.

Usage: ./bazelw run //tools:install -- --prefix DIR
"""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
from absl import app, flags

from tools.distribution import version

_PREFIX = flags.DEFINE_string(
    "prefix", None, "The folder to install in.", required=True
)
flags.register_validator("prefix", bool, "--prefix must not be empty")
_LIBRARY = flags.DEFINE_string("library", None, "From the runfiles.", required=True)
_HEADERS = flags.DEFINE_string("headers", None, "From the runfiles.", required=True)
_ACCELERATOR = flags.DEFINE_string("accelerator", "none", "What it was built for.")

_RUNFILES = version.SOURCE.parent
_TEMPLATES = {
    "infiniops.pc": "lib/pkgconfig",
    "InfiniOpsConfig.cmake": "lib/cmake/InfiniOps",
    "InfiniOpsConfigVersion.cmake": "lib/cmake/InfiniOps",
}


def _headers() -> Iterator[tuple[Path, bytes]]:
    folder = _RUNFILES / _HEADERS.value
    for header in sorted(folder.rglob("*.h")):
        yield "include" / header.relative_to(folder), header.read_bytes()


def _licenses() -> Iterator[tuple[Path, bytes]]:
    for pattern in ("LICENSE", "NOTICE", "licenses/*"):
        for file in version.SOURCE.glob(pattern):
            name = file.relative_to(version.SOURCE)
            yield "share/doc/infiniops" / name, file.read_bytes()


def _descriptions(release: str) -> Iterator[tuple[Path, bytes]]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    major, minor = release.split(".")[:2]
    for name, folder in _TEMPLATES.items():
        text = environment.get_template(f"{name}.jinja").render(
            version=release, major=major, minor=minor, accelerator=_ACCELERATOR.value
        )
        yield Path(folder, name), text.encode()


def _vacated(path: Path) -> Path:
    """Removes an earlier file, since a running program may have it mapped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def _install(prefix: Path) -> None:
    release = version.release()
    for path, content in [*_headers(), *_licenses(), *_descriptions(release)]:
        _vacated(prefix / path).write_bytes(content)
    link = prefix / "lib" / "libinfiniops.so"
    soname = Path(f"{link}.{release.partition('.')[0]}")
    library = Path(f"{link}.{release}")
    _vacated(library).write_bytes((_RUNFILES / _LIBRARY.value).read_bytes())
    library.chmod(0o755)
    _vacated(soname).symlink_to(library.name)
    _vacated(link).symlink_to(soname.name)


def main(argv: Sequence[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"Unexpected argument: {argv[1]}")
    caller = os.environ.get("BUILD_WORKING_DIRECTORY", "")
    prefix = Path(caller, os.path.expanduser(_PREFIX.value)).absolute()
    try:
        _install(prefix)
    except OSError as error:
        sys.exit(f"Could not install in {prefix}: {error}")
    print(prefix)


if __name__ == "__main__":
    app.run(main)
