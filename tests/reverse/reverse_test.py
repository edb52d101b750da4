import numpy as np
import pytest
import torch

import infini.ops.torch  # noqa: F401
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


def test_the_workspace_size_is_enough_and_runs_nothing():
    x, counter, out = torch.ones(5), torch.zeros(()), torch.zeros(5)
    size = ops.Reverse.workspace_size(x, counter, out=out, implementation_index=0)
    assert size == ops.Reverse.workspace_size(x, counter, 2, return_total=True) == 20
    assert not counter and not out.any()
    workspace = torch.empty(size, dtype=torch.uint8)
    ops.reverse(x, counter, out=out, handle=ops.Handle(workspace=workspace))
    assert out.all()


def test_the_workspace_size_refuses_what_the_call_would():
    x, counter = torch.ones(5), torch.zeros(())
    with pytest.raises(ValueError, match="reverse: `counter` must have shape"):
        ops.Reverse.workspace_size(x, x)
    with pytest.raises(NotImplementedError, match="`implementation_index` must be"):
        ops.Reverse.workspace_size(x, counter, config=ops.Config(3))
    with pytest.raises(TypeError, match="`stream` and `handle` go to each call"):
        ops.Reverse.workspace_size(x, counter, stream=0)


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


def _compiled(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")


def _values(tensors):
    return [tensor.tolist() for tensor in tensors]


@pytest.mark.parametrize("prepare", [lambda function: function, _compiled])
def test_calls_from_before_the_named_parameters_keep_their_meaning(prepare):
    def calls(x, counter, out, size):
        first = ops.reverse(x, counter, 2, True, out, size)
        second = ops.reverse(input=x, counter=counter, negate=True)
        third = torch.ops.infini.reverse(x, counter, 2, True)
        fourth = torch.empty_like(out), torch.empty_like(size)
        torch.ops.infini.reverse.out(x, counter, 2, True, *fourth)
        return first, second, third, fourth

    x, counter = torch.tensor([1.0, 2.0]), torch.zeros(())
    for results in prepare(calls)(x, counter, torch.empty(2), torch.empty(())):
        assert _values(results) == [[-2, -1], 2]
    assert counter == 7


@pytest.mark.parametrize("prepare", [lambda function: function, _compiled])
def test_named_inputs_attributes_and_outputs(prepare):
    def calls(x, counter, bias, out, total):
        return (
            ops.reverse(x, counter, bias=bias, scale=10.0),
            ops.reverse(x, counter, return_total=True),
            ops.reverse(x, counter, scale=2.0, return_total=True, out=out),
            ops.reverse(x, counter, bias=bias, total=total),
        )

    x, counter, bias = torch.tensor([1.0, 2.0]), torch.zeros(()), torch.tensor(0.5)
    out, total = torch.empty(2), torch.empty(())
    assert list(map(_values, prepare(calls)(x, counter, bias, out, total))) == [
        [[20.5, 10.5], 2],
        [[2, 1], 2, 3],
        [[4, 2], 2, 6],
        [[2.5, 1.5], 2, 4],
    ]
    assert _values([out, total, counter]) == [[4, 2], 4, 4]


def test_a_named_parameter_has_no_position():
    x, number = torch.ones(2), torch.zeros(())
    with pytest.raises(TypeError, match="at most 6 positional arguments, got 7"):
        ops.reverse(x, number, 1, False, None, None, number)


def test_the_package_holds_only_the_operators_listed():
    assert not hasattr(ops, "add")
