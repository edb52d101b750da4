"""Call forms, options and array libraries: what is the same for every operator."""

import array
import copy
import inspect
import pickle
import re
import sys
import types

import numpy as np
import pytest
import torch

from infini import ops
from infini.ops import _torch_fields
from tests.harness.dlpack import Foreign

A = np.array([1, 2], np.float32)
B = np.array([10, 20], np.float32)
needs_gpu = pytest.mark.skipif(
    not (
        0 in ops.Add.active_implementation_indices("cuda") and torch.cuda.is_available()
    ),
    reason="GPU cases skipped: they need --config=nvidia and a GPU",
)


@pytest.mark.parametrize(
    "call",
    [
        lambda out: ops.add(A, B, 2, out),
        lambda out: ops.add(A, B, 2.0, out=out),
        lambda out: ops.add(A, B, out, alpha=np.float32(2)),
        lambda out: ops.add(out=out, alpha=np.int8(2), other=B, input=A),
        lambda out: ops.add(
            A,
            2 * B,
            out,
            stream=None,
            implementation_index=None,
            config=None,
            handle=None,
        ),
        lambda out: ops.add(A, 2 * B, out, stream=0, implementation_index=0),
        lambda out: ops.add(A, 2 * B, out, config=ops.Config(0), handle=ops.Handle()),
        lambda out: ops.add(
            A, 2 * B, out, config=ops.Config(8), implementation_index=0
        ),
        lambda out: ops.Add(A, B, out)(A, B, 2, out),
        lambda out: ops.Add(A, other=B, config=ops.Config())(
            A, 2 * B, out=out, stream=0
        ),
    ],
)
def test_call_forms(call):
    out = np.zeros(2, np.float32)
    assert call(out) is out
    assert out.tolist() == [21, 42]


def test_a_third_argument_is_an_attribute_or_an_output_by_its_type():
    x, weight = np.full(2, 3, np.float32), A
    assert ops.rms_norm(x, weight, 7).tolist() == [0.75, 1.5]
    assert ops.rms_norm(x, weight, x) is x


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.add(A), TypeError, "add: `other` is missing"),
        (
            lambda: ops.add(A, B, 1, A, 0),
            TypeError,
            "add: takes at most 4 positional arguments, got 5",
        ),
        (lambda: ops.add(A, B, beta=1), TypeError, "add: has no parameter `beta`"),
        (lambda: ops.add(A, B, other=B), TypeError, "add: got two values for `other`"),
        (
            lambda: ops.add(A, None),
            TypeError,
            "`other` must be a tensor or a number, got None",
        ),
        (
            lambda: ops.add(A, 1j),
            TypeError,
            "`other` must be a tensor or a number, got complex",
        ),
        (
            lambda: ops.add(A, B, B, A),
            TypeError,
            "`alpha` must be a number, got ndarray",
        ),
        (lambda: ops.add(A, B, [0, 0]), TypeError, "must be a"),
        (lambda: ops.add(1, 2), TypeError, "add: needs a tensor"),
        (
            lambda: ops.rms_norm(array.array("f")),
            TypeError,
            "`input` must be a tensor, got array.array",
        ),
        (
            lambda: ops.add(A, B, stream="0"),
            TypeError,
            "`stream` must be an integer, got str",
        ),
        (
            lambda: ops.add(A, B, stream=-1),
            ValueError,
            "`stream` must be an address, got -1",
        ),
        (
            lambda: ops.add(A, B, config=[]),
            TypeError,
            "`config` must be a Config or a dict, got list",
        ),
        (
            lambda: ops.add(A, B, handle=0),
            TypeError,
            "`handle` must be a Handle, got int",
        ),
        (
            lambda: ops.add(A, B, implementation_index=3),
            NotImplementedError,
            "one of 0, 8 on cpu, got 3",
        ),
        (
            lambda: ops.add(A, B, implementation_index=2**32),
            ValueError,
            "a small integer",
        ),
        (
            lambda: ops.Add(A, B)(A[:1], B),
            ValueError,
            "`input` must be what this operator was made for, float32 on cpu with shape (2,)",
        ),
        (
            lambda: ops.RmsNorm(A, B, 1e-5)(A, B),
            ValueError,
            "`eps` must be what this operator was made for, 1e-05; got 1e-06",
        ),
        (
            lambda: ops.Add(A, 2)(A, B),
            ValueError,
            "`other` must be what this operator was made for, a number; got float32",
        ),
        (
            lambda: ops.Add(A, B)(A, B, config=ops.Config()),
            TypeError,
            "go to the constructor",
        ),
        (
            lambda: ops.Add.__new__(ops.Add)(A, B),
            TypeError,
            "Add.__init__ was not called",
        ),
        (lambda: ops.add(A.astype(">f4"), B), TypeError, "native byte order, got >f4"),
        (lambda: ops.add(A.astype(object), B), TypeError, "got object"),
        (
            lambda: ops.add(np.zeros(2, "f4,u1")["f0"], B),
            ValueError,
            "strides of whole elements",
        ),
        (
            lambda: ops.add(A, B, np.broadcast_to(A.copy(), 2)),
            ValueError,
            "`out` must be writable",
        ),
        (
            lambda: ops.add(np.ma.array(A), B),
            TypeError,
            "must hold its values in memory",
        ),
        (
            lambda: ops.add(torch.ones(2, device="meta"), B),
            ValueError,
            "`input` must be a plain strided",
        ),
        (
            lambda: ops.add(A, torch.ones(2).to_sparse()),
            ValueError,
            "`other` must be a plain strided",
        ),
        (lambda: ops.add(torch._efficientzerotensor(2), B), ValueError, "`input` must"),
        (
            lambda: torch.vmap(ops.rms_norm)(torch.ones(2, 2)),
            ValueError,
            "`input` must",
        ),
        (
            lambda: ops.rms_norm(Foreign(torch.ones(2))),
            TypeError,
            "`out` must be given",
        ),
        (
            lambda: ops.add(Foreign(torch.ones(2), device=(8, 0)), B),
            NotImplementedError,
            "device type 8",
        ),
        (lambda: ops.set_num_threads(0), ValueError, "`count` must be from 1"),
    ],
)
def test_errors_name_the_cause(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()


def test_libraries_mix_and_the_first_tensor_gives_the_kind():
    assert type(ops.add(torch.from_numpy(A), B)) is torch.Tensor
    assert type(ops.add(2, A)) is np.ndarray
    assert ops.add(A, Foreign(torch.from_numpy(B), read_only=True)).tolist() == [11, 22]


def test_numpy_views_of_any_kind():
    raw = np.zeros(17, np.uint8)
    misaligned = raw[1:].view(np.float32)
    misaligned[:] = [1, 2, 3, 4]
    assert ops.add(misaligned[::-1], np.array(1, np.int8)).tolist() == [5, 4, 3, 2]


def test_a_producer_from_before_dlpack_1():
    class Old:
        def __dlpack_device__(self):
            return A.__dlpack_device__()

        def __dlpack__(self, stream=None):
            return A.__dlpack__()

    assert ops.add(B, Old()).tolist() == [11, 22]


def test_this_torch_shows_its_fields():
    """If not, calls are still right, and slower."""
    assert _torch_fields.find()


def test_implementations_and_the_cache():
    assert ops.RmsNorm.active_implementation_indices("cpu") == [0, 8]
    assert ops.RmsNorm.active_implementation_indices(torch.device("cpu")) == [0, 8]
    assert ops.RmsNorm.active_implementation_indices("tpu") == []
    assert ops.Add.active_implementation_indices(
        "cuda:1"
    ) == ops.Add.active_implementation_indices("nvidia")
    ops.RmsNorm.clear_cache()
    assert ops.RmsNorm(A).implementation_index == 0
    assert ops.RmsNorm.cache_size() == 0
    ops.rms_norm(A)
    ops.rms_norm(torch.ones(2))
    assert ops.RmsNorm.cache_size() == 1


def test_a_view_with_no_storage_is_refused():
    whole = torch.ones(8)
    freed = whole[4:]
    whole.untyped_storage().resize_(0)
    for call in [
        lambda: ops.add(freed, 1),
        lambda: ops.add(torch._efficientzerotensor(8)[4:], 1),
        lambda: torch.func.functionalize(lambda x: ops.add(x[1], 1))(torch.ones(2, 4)),
    ]:
        with pytest.raises(ValueError, match="`input` must"):
            call()


@pytest.mark.parametrize("function", [ops.relu, ops.abs])
def test_a_wrong_workspace_is_refused_where_none_is_needed(function):
    x = torch.ones(3)
    for workspace, error in [(12, TypeError), (torch.zeros(6)[::2], ValueError)]:
        with pytest.raises(error, match="`workspace` must be a"):
            function(x, handle=ops.Handle(workspace=workspace))
    assert function(x, handle=ops.Handle(workspace=torch.empty(0))).equal(x)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_workspace_that_overlaps_an_argument_is_refused(device):
    memory = torch.ones(3, 64, 64, device=device)
    x, weight, out = memory
    for workspace, name in [(memory, "input"), (weight[63], "weight"), (out, "out")]:
        with pytest.raises(ValueError, match=f"workspace must not overlap `{name}`"):
            ops.linear(x, weight, None, out, handle=ops.Handle(workspace=workspace))
    assert (memory == 1).all()
    assert (ops.linear(x, weight, handle=ops.Handle(workspace=out)) == 64).all()


def test_configs_and_handles_are_values():
    for value, text in [
        (ops.Config(8), "Config(implementation_index=8)"),
        (
            ops.MatmulConfig(allow_tf32=True),
            "MatmulConfig(implementation_index=None, allow_tf32=True)",
        ),
        (ops.Handle(7), "Handle(stream=7, workspace=None)"),
    ]:
        assert repr(value) == text
        assert value == copy.deepcopy(value) == pickle.loads(pickle.dumps(value))
        assert value not in (type(value)(), None)


def test_functions_have_docs_and_pickle():
    assert "rms_norm(input, weight=None, eps=1e-06, out=None, *" in ops.rms_norm.__doc__
    assert pickle.loads(pickle.dumps(ops.add)) is ops.add


def test_every_function_has_a_signature():
    assert str(inspect.signature(ops.rms_norm)) == (
        "(input, weight=None, eps=1e-06, out=None, *, zero_centered_weight=False,"
        " stream=None, handle=None, config=None, implementation_index=None)"
    )
    varlen = inspect.signature(ops.flash_attn_varlen_func)
    assert varlen.parameters["window_size"].default == (-1, -1)
    assert list(inspect.signature(ops.topk).parameters)[:3] == ["input", "k", "dim"]
    for name in dir(ops):
        if name.islower() and name[0] != "_" and callable(getattr(ops, name)):
            assert isinstance(inspect.signature(getattr(ops, name)), inspect.Signature)


@pytest.mark.parametrize(
    ("function", "written"),
    [
        (ops.gemm, "`y`"),
        (ops.copy, "`out`"),
        (ops.Fill, "`out`"),
        (ops.embedding, "`out`, `weight` if `max_norm` is given"),
    ],
)
def test_help_says_what_a_call_writes(function, written):
    assert f"It writes {written}, and no other argument." in function.__doc__


@pytest.fixture(params=["jax", "imitation"])
def immutable(request, monkeypatch):
    """Makes a JAX array on a device."""
    if request.param == "jax":
        jax = pytest.importorskip("jax")
        return lambda array, device: jax.device_put(array, jax.devices(device)[0])

    class Array(Foreign):
        pass

    monkeypatch.setitem(sys.modules, "jax", types.SimpleNamespace(Array=Array))
    return lambda array, device: Array(torch.tensor(array, device=device))


def test_an_immutable_array_is_only_read(immutable):
    x = immutable(A, "cpu")
    for function in ops.mul, ops.sub:
        with pytest.raises(ValueError, match="`out` must be writable"):
            function(A, B, x)
    assert ops.add(B, x).tolist() == [11, 22]


def test_a_result_for_jax_is_a_new_array():
    jax = pytest.importorskip("jax")
    x = jax.device_put(A, jax.devices("cpu")[0])
    result = ops.add(x, x)
    assert isinstance(result, jax.Array) and result.tolist() == [2, 4]


@needs_gpu
def test_a_library_that_names_no_stream_is_refused_on_a_gpu(immutable):
    with pytest.raises(NotImplementedError, match="`input` must name its stream"):
        ops.relu(immutable(A, "cuda"))


def test_a_negative_stride_as_cupy_exports_it():
    x = torch.arange(4.0)
    flipped = Foreign(x, strides=[2**62 - 1], byte_offset=12)
    assert ops.add(flipped, 0, torch.empty(4)).tolist() == [3, 2, 1, 0]


@needs_gpu
def test_cupy_arrays_use_cupys_stream():
    cupy = pytest.importorskip("cupy")
    x = cupy.zeros(1 << 20, "f")
    ops.add(x, 1)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(200_000_000)
        x += 2
        result = ops.add(x[::-1], x)
        assert type(result) is cupy.ndarray
        assert bool((result == 4).all())


@needs_gpu
def test_pinned_memory_is_on_the_cpu():
    assert ops.add(torch.ones(2).pin_memory(), torch.ones(2)).tolist() == [2, 2]


def test_an_object_takes_a_number_of_any_kind():
    mul = ops.Mul(A, 0.5)
    for number in (0.25, 3, True, 2**63):
        assert mul(A, number).tolist() == [number, 2 * number]
    integers = np.arange(2)
    with pytest.raises(TypeError, match="holds a float32 result"):
        ops.Mul(integers, 2)(integers, 0.5, integers)
