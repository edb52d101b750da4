import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import wheel_testing


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return wheel_testing.build(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def site(wheel):
    return wheel_testing.install(wheel, wheel.parent.parent / "site")


def test_the_readmes_example_runs_with_numpy_alone(site):
    _, example = re.findall(
        r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL
    )
    (numpy,) = [path for path in sys.path if "runtime_packages" in path]
    check = (
        "assert np.allclose(y, x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5))\n"
    )
    subprocess.run(
        [sys.executable, "-S", "-c", example + check],
        env={"PYTHONPATH": f"{site}:{numpy}"},
        cwd=site.parent,
        check=True,
    )


def test_it_has_types_and_the_benchmark_and_names_its_dependency(site):
    for name in ["_C.pyi", "py.typed", "bench/__main__.py", "bench/add_bench.py"]:
        assert (site / "infini" / "ops" / name).is_file()
    assert not (
        site / "infini" / "__init__.py"
    ).exists()  # A namespace that others share.
    metadata = (site / "infiniops-1.2.3.dist-info" / "METADATA").read_text()
    assert "Requires-Dist: nanobind-backend" in metadata
    for extra in ["bench", "nvidia", "selftest", "torch", "triton"]:
        assert f"Provides-Extra: {extra}" in metadata


def test_it_holds_the_licences_of_what_it_bundles(site):
    folder = site / "infiniops-1.2.3.dist-info" / "licenses"
    assert "Apache License" in (folder / "LICENSE").read_text()
    named = set(re.findall(r"\w+\.txt", (folder / "NOTICE").read_text()))
    assert named == {file.name for file in (folder / "licenses").iterdir()}


def test_its_tag_covers_the_glibc_that_it_needs(wheel, site):
    tag = re.fullmatch(
        r"infiniops-1.2.3-(cp310-abi3-manylinux_2_(\d+)_\w+).whl", wheel.name
    )
    assert tag, wheel.name
    assert f"Tag: {tag[1]}" in (site / "infiniops-1.2.3.dist-info/WHEEL").read_text()
    versions = subprocess.check_output(
        ["readelf", "--version-info", site / "infini/ops/_C.abi3.so"], text=True
    )
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", versions))) <= int(tag[2])


def test_it_is_small(wheel, site):
    has_gpu = b".nv_fatbin" in (site / "infini/ops/_C.abi3.so").read_bytes()
    assert wheel.stat().st_size < (40e6 if has_gpu else 10e6)
