"""Packs a built `infini.ops` package into a wheel in the workspace's dist/."""

import json
import math
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags, logging
from packaging import tags
from packaging.version import InvalidVersion, Version
from pyproject_metadata import StandardMetadata
from wheel.wheelfile import WheelFile

from tools.distribution import metadata, version

_FILES = flags.DEFINE_spaceseplist(
    "files", None, "The package's files, from the runfiles.", required=True
)
_ACCELERATOR = flags.DEFINE_string("accelerator", "none", "What it was built for.")
_CUDA = flags.DEFINE_enum("cuda", "13", ["12", "13"], "CUDA's major release.")
_LABEL = flags.DEFINE_string("label", "", "A word for the version's local part.")
_PLATFORM = flags.DEFINE_string("platform", None, "A manylinux tag that it must suit.")
_VERSION = flags.DEFINE_string("version", None, "The wheel's whole version instead.")
_OUTPUT = flags.DEFINE_string(
    "output", "dist", "The folder to write, from the workspace's root."
)


def _write(project: StandardMetadata, platform: str, folder: Path) -> Path:
    tag = f"cp310-abi3-{platform}"
    name = metadata.stem(project)
    path = folder / f"{name}-{tag}.whl"
    with WheelFile(path, "w") as wheel:
        for file in sorted(_FILES.value):
            inside = file[file.rindex("/infini/ops") + 1 :]
            wheel.writestr(inside, (version.SOURCE.parent / file).read_bytes())
        for notice in project.license_files or ():
            text = (version.SOURCE / notice).read_bytes()
            wheel.writestr(f"{name}.dist-info/licenses/{notice}", text)
        wheel.writestr(f"{name}.dist-info/METADATA", bytes(project.as_rfc822()))
        if any("/infini/ops_vllm/" in file for file in _FILES.value):
            points = metadata.entry_points(project)
            wheel.writestr(f"{name}.dist-info/entry_points.txt", points)
        wheel.writestr(
            f"{name}.dist-info/WHEEL",
            f"Wheel-Version: 1.0\nGenerator: infiniops\nRoot-Is-Purelib: false\nTag: {tag}\n",
        )
    return path


def _audit(project: StandardMetadata, platform: str) -> str:
    """Returns the oldest manylinux that has every symbol which the binaries use."""
    with tempfile.TemporaryDirectory() as folder:
        wheel = _write(project, platform, Path(folder))
        show = [sys.executable, "-m", "auditwheel", "show", "--json", str(wheel)]
        result = subprocess.run(show, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"auditwheel could not read the wheel:\n{result.stderr}")
    return str(json.loads(result.stdout)["overall_tag"])


def _glibc(platform: str) -> float:
    """Returns the minor release of glibc 2 that a tag needs."""
    match = re.match(r"manylinux_2_(\d+)_", platform)
    return int(match[1]) if match else math.inf


def _platform(project: StandardMetadata) -> str:
    if promised := _PLATFORM.value:
        audited = _audit(project, promised)
        if _glibc(audited) > _glibc(promised):
            sys.exit(f"The wheel must suit {promised}, but auditwheel finds {audited}")
        return promised
    native = sysconfig.get_platform().replace("-", "_")
    audited = _audit(project, native)
    # A libstdc++ that is newer than its system gives a tag that this host would refuse.
    if audited != native and audited in tags.platform_tags():
        return audited
    logging.warning("No manylinux tag fits: the wheel is for systems like this one.")
    return native


def main(_: Sequence[str]) -> None:
    logging.set_verbosity(logging.WARNING)  # WheelFile logs each file.
    number = _VERSION.value or version.of_wheel(
        _ACCELERATOR.value, _LABEL.value, _CUDA.value
    )
    try:
        project = metadata.load(str(Version(number)), _CUDA.value)
    except InvalidVersion:
        sys.exit(f"The version must follow PEP 440, got {number!r}")
    folder = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], _OUTPUT.value)
    folder.mkdir(parents=True, exist_ok=True)
    print(_write(project, _platform(project), folder))


if __name__ == "__main__":
    app.run(main)
