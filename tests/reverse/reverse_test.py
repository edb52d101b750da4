import numpy as np
import pytest
import torch

from infini import ops


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize("size", [3, 100_000])  # The longer call has let go of the GIL.
def test_the_workspace_comes_from_the_producer(library, size):
    x = library.arange(size, dtype=library.float32)
    counter = library.zeros((), dtype=library.float32)
    out, length = ops.reverse(x, counter, 5, True)
    assert out.tolist() == [-value for value in reversed(range(size))]
    assert (length, counter) == (size, 5)


def test_the_workspace_comes_from_the_handle():
    workspace = torch.zeros(3)
    x = torch.tensor([1.0, 2.0, 3.0])
    out, _ = ops.reverse(
        x, torch.zeros(()), out=x, handle=ops.Handle(workspace=workspace)
    )
    assert out is x
    assert (x.tolist(), workspace.tolist()) == ([3, 2, 1], [1, 2, 3])


@pytest.mark.parametrize(
    ("workspace", "error", "message"),
    [
        (torch.zeros(2), ValueError, "must hold 12 bytes, got 8"),
        (
            torch.zeros(6)[::2],
            ValueError,
            "must be a writable, contiguous tensor on cpu",
        ),
        (12, TypeError, "`workspace` must be a tensor or None, got int"),
    ],
)
def test_refuses_a_wrong_workspace(workspace, error, message):
    with pytest.raises(error, match=message):
        ops.reverse(
            torch.ones(3), torch.zeros(()), handle=ops.Handle(workspace=workspace)
        )


def test_refuses_wrong_attributes_and_a_mutable_that_overlaps():
    x, counter = torch.ones(3), torch.zeros(())
    with pytest.raises(TypeError, match="`step` must be an integer, got float"):
        ops.reverse(x, counter, 1.5)
    with pytest.raises(TypeError, match="`negate` must be a bool, got str"):
        ops.reverse(x, counter, negate="no")
    with pytest.raises(ValueError, match="`counter` must not overlap `input`"):
        ops.reverse(x, x[0])


def test_the_package_holds_only_the_operators_listed():
    assert not hasattr(ops, "add")
