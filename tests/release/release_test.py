"""What `--config=release` promises of a wheel."""

import os
import re
import subprocess
import sys
import zipfile

import pytest


def write_wheel(folder, *flags):
    return subprocess.run(
        ["tests/release/wheel.sh", *flags],
        env={**os.environ, "BUILD_WORKSPACE_DIRECTORY": str(folder)},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    result = write_wheel(folder)
    assert result.returncode == 0, result.stderr
    (wheel,) = folder.glob("dist/*-cp310-abi3-manylinux_2_28_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_it_needs_only_glibc_2_28_and_the_unwinder(site):
    text = subprocess.check_output(
        ["readelf", "--dynamic", "--version-info", site / "infini/ops/_C.abi3.so"],
        text=True,
    )
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", text))) <= 28
    needed = set(re.findall(r"Shared library: \[(?:lib)?(\w+)", text))
    assert needed <= {"c", "dl", "gcc_s", "ld", "m", "pthread", "rt"}
    assert "PATH)" not in text  # No folder of the build's host.


def test_results_and_exceptions_cross_from_its_own_cpp_library(site):
    script = """
import numpy as np
from infini import ops
x = np.full((2, 8), 3.0)
print(ops.rms_norm(x, x[0], 0.0).sum())
for weight in (x[0, :3], "text"):
    try:
        ops.rms_norm(x, weight, 0.0)
    except Exception as error:
        print(type(error).__name__)
"""
    (numpy,) = [path for path in sys.path if "runtime_packages" in path]
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", script],
        env={"PYTHONPATH": f"{site}:{numpy}"},
        text=True,
    )
    assert output.split() == ["48.0", "ValueError", "TypeError"]


def test_a_tag_that_it_cannot_keep_is_refused(tmp_path):
    result = write_wheel(tmp_path, "--platform=manylinux_2_5_x86_64")
    assert result.returncode and "must suit manylinux_2_5_x86_64" in result.stderr
    assert not list(tmp_path.rglob("*.whl"))
