import importlib.util
import os
import subprocess
import sys

import pytest

from tests.vllm import engines


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder with the wheel installed in it, so that vLLM finds its entry points."""
    if not importlib.util.find_spec("vllm"):
        pytest.skip("this release of vLLM needs a newer Python")
    folder = tmp_path_factory.mktemp("wheel")
    environment = os.environ | {"BUILD_WORKSPACE_DIRECTORY": str(folder)}
    subprocess.run(["tools/wheel.sh", "--version=1.2.3"], env=environment, check=True)
    (wheel,) = (folder / "dist").iterdir()
    pip = ["-m", "pip", "install", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run(
        [sys.executable, *pip, "--target", folder / "site", wheel], check=True
    )
    engines.install_cpu_build(folder / "site")
    return folder / "site"


@pytest.fixture
def vllm(site, tmp_path):
    return engines.Vllm(site, tmp_path)
