"""On a card with 99 KB of shared memory, few SMs and no clusters, no call falls off a cliff."""

import os

import pytest
import torch

from tests.dispatch_testing import CASES, ON_HOPPER, make, traced_kernels

os.environ["INFINI_OPS_TEST_SMALL_CARD"] = "1"  # The first call reads it.


@ON_HOPPER
@pytest.mark.parametrize("name", CASES)
def test_a_call_runs_and_stays_on_tensor_cores(name, capfd):
    call, _ = make(name, "cuda")
    traced_kernels(capfd)
    call()
    torch.cuda.synchronize()
    (kernel,) = traced_kernels(capfd)
    assert "hopper" not in kernel
    assert ("simt" in kernel) == ("simt" in CASES[name][2][0])
