"""Autograd and the tracers, however a call is made. The harness checks each operator."""

import subprocess
import sys

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import infini.ops.torch  # noqa: F401
from infini import ops
from tests.harness.devices import GPU, NEEDS_GPU

pytestmark = pytest.mark.filterwarnings("ignore:.*jit")


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def by_overload(x, out=None):
    if out is None:
        return torch.ops.infini.relu(x)
    torch.ops.infini.relu.out(x, out)
    return out


# Each is relu.
CALLS = {
    "function": lambda x, out=None: ops.relu(x, out),
    "object": lambda x, out=None: ops.Relu(x, out)(x, out),
    "aten_backend": lambda x, out=None: ops.relu(x, out, implementation_index=8),
    "aten_only": lambda x, out=None: ops.clamp_min(x, 0, out=out),
    "torch_ops": by_overload,
}
each_call = pytest.mark.parametrize("relu", CALLS.values(), ids=CALLS)
each_mode = pytest.mark.parametrize(
    ("relu", "prepare"),
    [
        *(pytest.param(call, lambda f: f, id=name) for name, call in CALLS.items()),
        pytest.param(CALLS["function"], compiled, id="compiled"),
        pytest.param(by_overload, compiled, id="compiled_torch_ops"),
    ],
)


@pytest.fixture(params=["cpu", pytest.param(GPU, marks=NEEDS_GPU)])
def x(request):
    return torch.tensor([-1.0, 2, -3, 4], device=request.param, requires_grad=True)


def refused_backward():
    return pytest.raises(RuntimeError, match="no backward pass")


@each_mode
def test_a_write_to_a_saved_tensor_is_noticed(relu, prepare, x):
    saved = x.detach().clone()
    loss = (x * saved).sum()
    prepare(lambda t: relu(t[:2], t[:2]))(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@each_mode
def test_a_backward_pass_through_a_result_raises(relu, prepare, x):
    function = prepare(lambda x: x + relu(x))
    assert function(x).tolist() == [-1, 4, -3, 8]
    with refused_backward():
        function(x).sum().backward()
    with refused_backward():
        torch.autograd.grad(function(x).sum(), x)


@each_mode
@pytest.mark.parametrize("part", [slice(None), slice(1, 3)])
def test_a_backward_pass_through_what_was_written_raises(relu, prepare, part, x):
    def into_a_buffer(x):
        buffer = torch.zeros_like(x)
        relu(x[part], buffer[part])
        return x + buffer

    def in_place(x):
        y = 2 * x
        relu(y[part], y[part])
        return x + y

    def from_its_own_view(x):
        y = 2 * x
        relu(y[:], y)
        return x + y

    def from_a_constant(x):
        y = 2 * x
        relu(x.detach()[part], y[part])
        return x + y

    for function in into_a_buffer, in_place, from_its_own_view, from_a_constant:
        result = prepare(function)(x)
        assert_close(result, function(x.detach()))
        with refused_backward():
            torch.autograd.grad(result.sum(), x)


@each_mode
def test_a_buffer_that_is_passed_in_has_no_backward_pass(relu, prepare, x):
    buffer = torch.zeros_like(x)
    prepare(relu)(x, buffer)
    assert buffer.tolist() == [0, 2, 0, 4]
    with refused_backward():
        (x + buffer).sum().backward()


@each_mode
@pytest.mark.parametrize("order", [(0,), (1,), (1, 0), (0, 1)])
def test_the_parts_of_a_split_can_be_written_and_used(relu, prepare, order, x):
    def function(x):
        parts = (2 * x).split(2)
        for i in order:
            relu(parts[i], parts[i])
        return sum([parts[i] if i in order else relu(parts[i]) for i in (0, 1)])

    result = prepare(function)(x)
    assert result.tolist() == [0, 12]
    with refused_backward():
        result.sum().backward()


@each_mode
def test_a_residual_that_a_layer_saved_can_be_updated(relu, prepare, x):
    def function(x):
        residual = relu(x)
        relu(residual * x, residual)
        return residual

    result = prepare(function)(x)
    assert result.tolist() == [0, 4, 0, 16]
    with pytest.raises(RuntimeError, match=r"no backward pass|inplace operation"):
        result.sum().backward()


@each_mode
def test_a_saved_constant_that_is_written_gives_no_wrong_gradient(relu, prepare, x):
    def function(x):
        constant = x.detach() * 1
        loss = (x * constant).sum()
        relu(constant, constant)
        return loss

    with pytest.raises(Exception, match="modified by an inplace operation"):
        prepare(function)(x).backward()


@pytest.mark.parametrize("in_place", [False, True])
def test_a_long_history_can_be_freed(in_place):
    x, weight = torch.zeros(2), torch.ones(2, requires_grad=True)
    for _ in range(150_000):
        x = ops.add(x, weight, out=x if in_place else None)
    assert x.tolist() == [150_000] * 2
    del x


@pytest.mark.parametrize("join", [ops.cat, ops.stack])
@pytest.mark.parametrize("count", [2, 40])
def test_any_member_of_a_list_may_need_a_gradient(join, count, x):
    for tensors in [x.detach()] * count + [x], [x] * count:
        with refused_backward():
            torch.autograd.grad(join(tensors).sum() + x.sum(), x)


def test_running_statistics_get_no_history():
    norm, x = torch.nn.BatchNorm1d(3), torch.randn(5, 3)
    statistics = norm.running_mean, norm.running_var
    out, *_ = ops.native_batch_norm(x, *norm.parameters(), *statistics, True, 0.1, 1e-5)
    assert not any(tensor.requires_grad for tensor in statistics)
    assert_close(out, norm(x))


@each_call
def test_gradients_that_pass_no_call_are_right(relu, x):
    relu(x)
    with torch.no_grad():
        constant = relu(x)
    overwritten = 2 * x
    relu(constant, overwritten)
    (x * constant + relu(x.detach()) + overwritten).sum().backward()
    assert x.grad.tolist() == [0, 2, 0, 4]


@each_call
def test_a_leaf_takes_a_new_value_but_no_history(relu, x):
    relu(-x.detach(), x)
    with torch.no_grad():
        relu(x, x)
    x.square().sum().backward()
    assert x.grad.tolist() == [2, 0, 6, 0]
    relu(x, x)
    with refused_backward():
        x.sum().backward()


@each_call
def test_a_buffer_forgets_the_history_that_is_overwritten(relu, x):
    def nodes(node):
        return node and 1 + sum(nodes(n) or 0 for n, _ in node.next_functions)

    buffer = torch.zeros_like(x)
    assert len({nodes(relu(x, buffer).grad_fn) for _ in range(3)}) == 1


@each_call
def test_an_inference_tensor_takes_a_result_with_no_backward_pass(relu, x):
    with torch.inference_mode():
        buffer = torch.zeros_like(x)
    assert relu(x, buffer).tolist() == [0, 2, 0, 4]
    with refused_backward():
        (x + buffer).sum().backward()


@each_call
def test_a_tangent_is_refused(relu, x):
    with forward_ad.dual_level(), torch.no_grad():
        assert relu(x).tolist() == [0, 2, 0, 4]
        dual = forward_ad.make_dual(x.detach(), torch.ones_like(x))
        with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
            relu(dual)


@pytest.mark.parametrize("relu", [CALLS["aten_only"], by_overload])
def test_a_derivative_by_torch_func_is_refused(relu, x):
    def outer(x):
        return x.sum() + torch.func.grad(lambda y: (y * relu(x)).sum())(x).sum()

    for function in lambda x: (x + relu(x)).sum(), outer:
        with refused_backward():
            torch.func.grad(function)(x)
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(relu, (x.detach(),), (torch.ones_like(x),))


def test_a_workspace_counts_as_written(x):
    workspace = torch.zeros_like(x)
    ops.relu(x, handle=ops.Handle(workspace=workspace))
    assert workspace._version > 0


TRACERS = {
    "jit": torch.jit.trace,
    "make_fx": lambda function, x: make_fx(function)(x),
    "pre_dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
}


@each_call
@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
@pytest.mark.parametrize("allocates", [False, True])
def test_a_trace_has_the_call_or_is_refused(relu, trace, allocates, x):
    def function(x):
        y = x.clone()
        return relu(y) if allocates else relu(y, y)

    x = x.detach()
    if relu is by_overload:
        assert trace(function, x)(-x).tolist() == [1, 0, 3, 0]
    else:
        with pytest.raises(RuntimeError, match="cannot be traced"):
            trace(function, x)


def test_a_torch_that_hides_its_fields_is_asked_instead():
    program = (
        "import sys, pytest; from infini.ops import _torch_fields\n"
        "_torch_fields.find = lambda: None\n"
        f"sys.exit(pytest.main([{__file__!r}, '-q', '-k', 'function and cpu']))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
