import importlib.util

import pytest

from tests import wheel_testing
from tests.vllm import engines


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder with the wheel installed in it, so that vLLM finds its entry points."""
    if not importlib.util.find_spec("vllm"):
        pytest.skip("this release of vLLM needs a newer Python")
    folder = tmp_path_factory.mktemp("wheel")
    site = wheel_testing.install(wheel_testing.build(folder), folder / "site")
    engines.install_cpu_build(site)
    return site


@pytest.fixture
def vllm(site, tmp_path):
    return engines.Vllm.on_a_cpu(site, tmp_path)
