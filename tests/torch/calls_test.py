"""How the operators that only ATen has read a call, and guard its outputs."""

import pickle
import subprocess
import sys
import time
import timeit

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from infini import ops

torch.manual_seed(0)
X, Y, W = torch.rand(3, 4, 5) * 0.8 + 0.1
CLASSES = torch.tensor([0, 4, 2, 1])
LABELS = torch.tensor([[3, 0, -1, 1, 0]] * 4)
POOLED, PLACES = F.max_pool2d(torch.rand(2, 3, 7, 7), 2, return_indices=True)
CUBE, CORNERS = F.max_pool3d(torch.rand(1, 2, 4, 6, 6), 2, return_indices=True)
ORDER = X.argsort()
IMAGE, KERNEL = torch.rand(2, 3, 5, 6), torch.rand(4, 3, 2, 3)


def python(code):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result


# The name, the arguments before the outputs, and what torch gives.
FURTHER_FORMS = [
    ("argsort", (X, 0, True, False), X.argsort(0, True)),
    ("argsort", (X,), X.argsort()),
    ("elu", (X - 1, 0.3), F.elu(X - 1, 0.3)),
    ("special_round", (X * 9,), torch.special.round(X * 9)),
    ("searchsorted", (X, Y, ORDER, False, True, None), torch.searchsorted(X, Y, right=True, sorter=ORDER)),
    ("tensordot", (X, Y, 2), torch.tensordot(X, Y, 2)),
    ("tensordot", (X, Y.T, 1), X @ Y.T),
    ("tensordot", (X, Y, ([0], [0])), X.T @ Y),
    ("mse_loss", (X, Y, None, None, None, "sum"), F.mse_loss(X, Y, reduction="sum")),
    ("mse_loss", (X, Y, None, None, False, "mean"), F.mse_loss(X, Y, reduction="none")),
    ("mse_loss", (X, Y, None, False, None, "mean"), F.mse_loss(X, Y, reduction="sum")),
    ("mse_loss", (X, Y, W, None, None, "mean"), F.mse_loss(X, Y, weight=W)),
    ("mse_loss", (X, Y, None, None, "none", W), F.mse_loss(X, Y, reduction="none", weight=W)),
    ("huber_loss", (X, Y, W, "mean", 0.1), F.huber_loss(X, Y, delta=0.1, weight=W)),
    ("huber_loss", (X, Y, "sum", 0.1, None), F.huber_loss(X, Y, "sum", 0.1)),
    ("binary_cross_entropy", (X, Y, W, None, None, "sum"), F.binary_cross_entropy(X, Y, W, reduction="sum")),
    ("smooth_l1_loss", (X, Y, None, None, "none", 0.2), F.smooth_l1_loss(X, Y, reduction="none", beta=0.2)),
    ("soft_margin_loss", (X, Y, None, None, "sum"), F.soft_margin_loss(X, Y, reduction="sum")),
    ("nll_loss", (X, CLASSES, W[0], None, 2, None, "mean"), F.nll_loss(X, CLASSES, W[0], ignore_index=2)),
    ("multi_margin_loss", (X, CLASSES, W[0], 2, 0.5, None, None, "none"), F.multi_margin_loss(X, CLASSES, 2, 0.5, W[0], reduction="none")),
    ("multi_margin_loss", (X, CLASSES, 2, 0.5, None, None, None, "sum"), F.multi_margin_loss(X, CLASSES, 2, 0.5, reduction="sum")),
    ("multilabel_margin_loss", (X, LABELS, None, None, "none"), F.multilabel_margin_loss(X, LABELS, reduction="none")),
    ("max_unpool2d", (POOLED, PLACES, 2, None, 0, (2, 3, 7, 7)), F.max_unpool2d(POOLED, PLACES, 2, output_size=(7, 7))),
    ("max_unpool3d", (CUBE, CORNERS, [2, 2, 2], 2, 0, None), F.max_unpool3d(CUBE, CORNERS, 2)),
    ("set", (X, Y), Y),
    ("set", (X, Y.clone(), 1, [2, 3], [1, 5]), Y.clone().as_strided([2, 3], [1, 5], 1)),
    ("set", (X, Y.clone(), 5, [3, 5], []), Y[1:]),
    (
        "internal_slow_conv2d_backward",
        (torch.ones(2, 4, 4, 4), IMAGE, KERNEL, [2, 3], 1, 0),
        torch.func.grad(lambda *args: F.conv2d(*args).sum(), (0, 1, 2))(IMAGE, KERNEL, torch.zeros(4)),
    ),
]  # fmt: skip


@pytest.mark.parametrize(("name", "arguments", "expected"), FURTHER_FORMS)
def test_the_forms_of_torchs_python_functions(name, arguments, expected):
    expected = expected if isinstance(expected, tuple) else (expected,)
    for _ in range(2):
        outputs = [torch.full_like(tensor, 101) for tensor in expected]
        getattr(ops, name)(*arguments, *outputs, implementation_index=8)
        assert_close(outputs, list(expected))


def test_defaults_outputs_and_names():
    out = torch.empty_like(X)
    assert ops.sub(X, Y, out) is out
    assert_close(out, X - Y)
    assert_close(ops.sub(X, Y), X - Y)
    assert_close(ops.sub(other=2, input=X, alpha=3), X - 6)
    assert_close(ops.sum(X), X.sum())
    assert_close(
        ops.sum(X, np.int64(1), dtype=torch.float64), X.sum(1, dtype=torch.float64)
    )
    assert_close(ops.std(X, 0, correction=2), X.std(0, correction=2))
    assert_close(ops.std(X, 0, False), X.std(0, False))
    assert_close(ops.all(X > 0.3, 1, 1), (X > 0.3).all(1, True))
    assert_close(ops.clamp(X, Y), X.clamp(Y))
    assert_close(ops.pow(X, 1j), X.pow(1j))
    assert_close(ops.cumsum(X, 0, torch.complex64), X.cumsum(0, dtype=torch.complex64))
    indices = torch.empty(4, 2, dtype=torch.int64)
    assert_close(ops.topk(X, 2, indices=indices), tuple(X.topk(2)))
    assert_close(indices, X.topk(2).indices)


@pytest.mark.parametrize("name", [n[:-1] for n in ops.aten_operators() if n[-1] == "_"])
@pytest.mark.parametrize("by_number", [False, True])
def test_only_a_name_with_an_underscore_changes_its_input(name, by_number):
    a, b = ((t * 9).long() + 1 if "bitwise" in name else t.double() for t in (X, Y))
    others = [b] * (name == "lerp") + [2 if by_number else b]
    options = [{}]
    options += [{"rounding_mode": "floor"}] * (name in ("div", "divide"))
    options += [{"alpha": 2}] * (name in ("sub", "subtract"))
    for keywords in options * 2:
        x, expected = a.clone(), getattr(torch, name)(a, *others, **keywords)
        assert_close(getattr(ops, name)(x, *others, **keywords), expected)
        assert torch.equal(x, a)
        assert getattr(ops, name + "_")(x, *others, **keywords) is x
        assert_close(x, expected.to(a.dtype))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.abs("x"), TypeError, "abs: `input` must be a tensor, got str"),
        (lambda: ops.abs(X, Y, W), TypeError, "abs: takes at most 2 positional"),
        (lambda: ops.abs(X, dim=0), TypeError, "abs: has no parameter `dim`"),
        (lambda: ops.abs(X, input=X), TypeError, "got two values for `input`"),
        (lambda: ops.topk(X), TypeError, "topk: `k` is missing"),
        (lambda: ops.topk(X, 1.5), TypeError, "`k` must be an integer, got float"),
        (lambda: ops.stack([X, 1]), TypeError, r"`tensors\[1\]` must be a tensor"),
        (lambda: ops.sum(X, [0.5]), TypeError, "`dim` must hold integers"),
        (lambda: ops.sum(X, 2), IndexError, "sum: Dimension out of range"),
        (lambda: ops.mm(X, Y), RuntimeError, "mm: mat1 and mat2 shapes"),
        (lambda: ops.exp(X, X.long()), RuntimeError, "exp: result type"),
        (lambda: ops.abs(X, implementation_index=0), NotImplementedError, "must be 8"),
        (lambda: ops.abs(X, X[:1].expand(4, 5)), ValueError, "must not overlap itself"),
        (lambda: ops.aminmax(X, 0, False, W[0], W[0]), ValueError, "must not overlap `max`"),
        (lambda: ops.div_(W[1:], W[:-1]), ValueError, "must not overlap `other`"),
        (lambda: ops.abs(X, np.broadcast_to(np.zeros((4, 5), "f"), (4, 5))), ValueError, "must be writable"),
        (lambda: ops.mse_loss(X, Y, reduction="all"), ValueError, "`reduction` must be"),
        (lambda: ops.mse_loss(X, Y, 1, torch.empty(()).double()), TypeError, "must be float32 on cpu"),
        (lambda: ops.set(X, Y.clone(), 9, [4, 5], [5, 1]), RuntimeError, "out of bounds"),
        (lambda: ops.Abs(X, Y)(X[1:], Y[1:]), ValueError, "`input` must be what this operator was made for"),
        (lambda: ops.Sum(X, 0)(X, 1), ValueError, "`dim` must be what"),
    ],
)  # fmt: skip
def test_refusals(call, error, message):
    before = torch.stack([X, Y, W])
    with pytest.raises(error, match=message):
        call()
    assert torch.equal(torch.stack([X, Y, W]), before)
    assert torch.is_grad_enabled()


@pytest.mark.parametrize(
    "call",
    [
        lambda x, mask, out: ops.masked_select(x, mask, out),
        lambda x, mask, out: ops.index(x, [mask], out),
    ],
)
def test_a_shape_that_depends_on_values_is_checked_on_every_call(call):
    x, buffer = torch.arange(4.0), torch.zeros(4)
    for _ in range(2):
        assert call(x, x > 1, buffer[:2]).tolist() == [2, 3]
    with pytest.raises(ValueError, match=r"`out` must have shape \(3,\)"):
        call(x, x > 0, buffer[:2])
    assert buffer.tolist() == [2, 3, 0, 0]


@pytest.mark.parametrize(
    ("name", "arguments", "keywords"),
    [
        ("adaptive_avg_pool2d", (X, [1, 1]), {}),
        ("adaptive_avg_pool2d", (IMAGE[None], [1, 1]), {}),
        ("adaptive_avg_pool2d", (IMAGE.cfloat(), [1, 1]), {}),
        ("adaptive_avg_pool3d", (IMAGE[0], [1, 1, 1]), {}),
        ("adaptive_avg_pool3d", (torch.ones(2, 9, 9, 9).bfloat16(), [1, 1, 1]), {}),
        ("diff", (X[:, :0],), {}),
        ("mean", (X.cfloat(),), {"dtype": torch.float64}),
    ],
)
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_later_calls_give_what_the_first_gave(name, arguments, keywords):
    expected = getattr(torch.ops.aten, name)(*arguments, **keywords)
    for _ in range(3):
        out = torch.full_like(expected, 101)
        getattr(ops, name)(*arguments, **keywords, out=out)
        assert torch.equal(out, expected)


def test_a_complex_tensor_does_not_share_the_plan_of_its_pairs():
    pairs, out = torch.rand(3, 2), torch.empty(3, 2)
    ops.abs(pairs, out)
    with pytest.raises(ValueError, match="must have shape"):
        ops.abs(torch.view_as_complex(pairs), out)


def test_an_output_may_overlap_the_inputs():
    for _ in range(2):
        square, line = X[:, :4].clone(), torch.arange(6.0)
        assert_close(ops.mm(square, square, square), X[:, :4] @ X[:, :4])
        assert ops.neg(line[:-1], line[1:]).tolist() == [0, -1, -2, -3, -4]


def test_the_outputs_dtype_is_the_one_that_a_sum_runs_in():
    for _ in range(2):
        big = torch.full([8], 60000.0, dtype=torch.float16)
        assert ops.sum(big, out=torch.empty(())).item() == 480000


def test_a_refused_call_leaves_the_running_statistics():
    mean, variance = torch.zeros(5), torch.ones(5)
    with pytest.raises(ValueError, match="`out` must have shape"):
        ops.native_batch_norm(X, None, None, mean, variance, True, 0.1, 1e-5, out=W[0])
    assert not mean.any()


def test_numpy_arrays_of_any_layout():
    x = X.numpy().astype(ml_dtypes.bfloat16)[::-1, ::-2]
    for _ in range(2):
        out = np.zeros((4, 3), x.dtype)[:, ::-1]
        assert ops.neg(x, out) is out
        assert (out == -x).all()
    values, indices = ops.max(x, 1, False)
    assert (type(values), values.dtype) == (np.ndarray, x.dtype)
    assert (indices == x.argmax(1)).all()
    assert ops.div_(out, x) is out
    assert (out == -1).all()


def test_parameters_lazy_tensors_and_autocast():
    weight = torch.nn.Parameter(Y.T.clone())
    for _ in range(2):
        with torch.autocast("cpu"):
            results = ops.mm(X, weight), ops.mm(X, weight, torch.empty(4, 4))
            assert torch.is_autocast_enabled("cpu")
        assert_close(results, (X @ Y.T,) * 2)
        assert all(result.requires_grad for result in results)
        assert_close(ops.exp(X._neg_view(), torch.empty(4, 5)), (-X).exp())


def test_inference_tensors_outside_inference_mode():
    with torch.inference_mode():
        x, residual, out = X.clone(), Y.clone(), torch.empty(4, 5)
    for _ in range(2):
        assert_close(ops.exp(x, out), X.exp())
    ops.fused_add_rms_norm(x, residual, W[0], 1e-5, implementation_index=8)
    assert_close((x, residual), (ops.rms_norm(X + Y, W[0], 1e-5), X + Y))


@pytest.mark.parametrize("x", [X, torch.nn.Parameter(X), X[1:]])
def test_a_new_output_is_never_the_input(x):
    before = x.clone()
    ops.conj_physical(x).zero_()
    assert torch.equal(x, before)


def test_the_cache_is_bounded_and_keeps_numbers_out():
    ops.Sub.clear_cache()
    for alpha in range(5):
        assert_close(ops.sub(X, Y, alpha, torch.empty(4, 5)), X - alpha * Y)
    assert ops.Sub.cache_size() == 1
    for size in range(1100):
        ops.sub(torch.ones(size), 1, torch.empty(size))
    assert ops.Sub.cache_size() == 1024


@pytest.mark.parametrize("name", ["stack", "cat"])
def test_the_time_grows_in_step_with_a_list(name):
    def seconds_each(count):
        rows = torch.rand(count, 2).unbind()
        expected = getattr(torch, name)(rows)

        def call():
            assert getattr(ops, name)(rows, implementation_index=8).equal(expected)

        return min(timeit.repeat(call, timer=time.process_time, number=1)) / count

    assert seconds_each(50_000) < 6 * seconds_each(1000)


def test_functions_and_classes_pickle_by_name():
    assert pickle.loads(pickle.dumps((ops.abs, ops.Abs))) == (ops.abs, ops.Abs)


def test_importing_hides_no_builtin_and_loads_no_torch():
    python(
        "import builtins, sys; from infini.ops import *; from infini import ops\n"
        "assert max is builtins.max and ops.max and rms_norm and TritonKernel\n"
        "assert ops.Abs.active_implementation_indices('cpu') == [8]\n"
        "assert 'torch' not in sys.modules"
    )


def test_without_torch_the_error_says_so():
    python(
        "import sys, numpy, pytest; sys.modules['torch'] = None; from infini import ops\n"
        "x = numpy.ones(3)\n"
        "assert ops.Relu.active_implementation_indices('cpu') == [0]\n"
        "assert ops.Abs.active_implementation_indices('cpu') == []\n"
        "for call in ops.abs, ops.relu, ops.Abs:\n"
        "    with pytest.raises(NotImplementedError, match='needs PyTorch'):\n"
        "        call(x, implementation_index=8)"
    )


def test_tracing(monkeypatch):
    monkeypatch.setenv("INFINI_OPS_TRACE_CALLS", "1")
    traced = python(
        "import numpy; from infini import ops; ops.linalg_det(numpy.eye(2))"
    )
    line = (
        '{"operator_name": "LinalgDet", "device_type": "cpu", "implementation": 8,'
        ' "kernel": "aten"}'
    )
    assert f"[INFINI_OPS_TRACE_CALLS] {line}" in traced.stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="GPU cases skipped: no GPU")
@pytest.mark.parametrize("by_address", [False, True])
def test_runs_on_the_callers_stream(by_address):
    x, out, stream = (
        torch.zeros(9, device="cuda"),
        torch.empty(9, device="cuda"),
        torch.cuda.Stream(),
    )
    ops.neg(x, out)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(500_000_000)
        x.fill_(1)
    with torch.cuda.stream(None if by_address else stream):
        ops.neg(x, out, stream=stream.cuda_stream if by_address else None)
    assert not stream.query()
    stream.synchronize()
    assert out.tolist() == [-1] * 9
