"""`python -m infini.ops`, with a fake driver and with no torch."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from infini import ops

HAS_NVIDIA = 0 in ops.Add.active_implementation_indices("nvidia")
needs_nvidia = pytest.mark.skipif(not HAS_NVIDIA, reason="needs an NVIDIA build")


def report(**variables):
    """Returns the lines, with two spaces between columns."""
    environment = {
        "PYTHONPATH": os.pathsep.join(p for p in sys.path if "test_packages" not in p),
        "LD_LIBRARY_PATH": str(Path("tests/report").absolute()),
        "FAKE_INIT": "0",
        "FAKE_VERSION": "13000",
        "FAKE_MAJOR": "9",
    }
    text = subprocess.check_output(
        [sys.executable, "-S", "-m", "infini.ops"],
        env=environment | variables,
        text=True,
    )
    return [re.sub("  +", "  ", line.strip()) for line in text.splitlines()]


def line(lines, start):
    (found,) = [text for text in lines if text.startswith(start)]
    return found


def test_it_describes_the_build_and_the_host():
    lines = report(INFINI_OPS_SIMD="baseline", OMP_NUM_THREADS="3")
    assert lines[0].startswith(f"InfiniOps {ops.__version__} in ")
    assert "cpu  SIMD target baseline, threads: 3" in lines
    card = "nvidia:0  Fake Card, sm_90, 80 GiB"
    if HAS_NVIDIA:
        assert {"nvidia  built", card} <= set(lines)
    else:
        assert (
            "nvidia  not in this build: install with `-C accelerator=nvidia`" in lines
        )
        assert f"{card}; unavailable: this build has no kernels for it" in lines


def test_it_lists_implementations_and_why_aten_is_unavailable():
    lines = report()
    assert line(lines, "relu ") == f"relu  0 (8)  {'0 (8)' if HAS_NVIDIA else '(8)'}"
    assert line(lines, "top_k_top_p_sampling_from_logits ")
    assert "torch" in line(lines, "cpu  (8)  ").lower()


def test_it_passes_on_the_drivers_reason():
    reason = "cuInit failed: no CUDA-capable device is detected"
    assert f"nvidia  unavailable: {reason}" in report(FAKE_INIT="100")


@needs_nvidia
@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        {
            12: ({"FAKE_VERSION": "11080"}, "the driver has CUDA 11.8; release 525"),
            13: ({"FAKE_VERSION": "12080"}, "the driver has CUDA 12.8; release 580"),
        }[ops._C._cuda_release],
        ({"FAKE_MAJOR": "7"}, "need Ampere"),
        ({"FAKE_INIT": "100"}, "cuInit failed"),
    ],
)
def test_no_gpu_kernel_is_available_without_a_fit_card(variables, reason):
    lines = report(**variables)
    assert line(lines, "add ") == "add  0 (8)  (0) (8) (10)"
    assert any(reason in text for text in lines[lines.index("Unavailable") :])


@needs_nvidia
def test_triton_needs_a_python_that_has_it(tmp_path):
    lines = report(INFINI_OPS_TRITON_PYTHON=str(tmp_path / "python"))
    assert line(lines, "add ") == "add  0 (8)  0 (8) (10)"
    assert f"{tmp_path}/python cannot import Triton" in line(lines, "nvidia  (10)  ")

    (tmp_path / "python").write_text("#!/bin/sh\n")
    (tmp_path / "python").chmod(0o755)
    lines = report(INFINI_OPS_TRITON_PYTHON=str(tmp_path / "python"))
    assert line(lines, "add ") == "add  0 (8)  0 (8) 10"
