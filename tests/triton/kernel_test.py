"""A user's own functions, tuning, and the examples."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from infini import ops
from tests.triton import functions

needs_gpu = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="GPU cases skipped: torch sees no GPU"
)

X = torch.ones(64)
TABLE = {"a": 1}


def tuned(*candidates, **fields):
    times = dict(warmup_milliseconds=1, repetition_milliseconds=5)
    return {"auto_tuning": dict(candidates=candidates, **times, **fields)}


def blocks(*sizes, name="BLOCK"):
    return [{"constexprs": {name: size}} for size in sizes]


def winners(cache):
    return [payload for identity, payload in cache.entries if "card" in identity]


def test_a_function_brings_along_all_that_it_uses(cache):
    kernel = ops.TritonKernel(functions.wave)
    ops.precompile("sm_90", lambda: kernel(1, X, X, 1))
    ((identity, _),) = cache.entries
    assert identity["arguments"][2:] == [
        {"type": "i32", "multiple_of_16": False},
        {"value": None},
        {"type": "fp64", "multiple_of_16": False},
    ]


@needs_gpu
def test_autograd_learns_of_what_a_function_writes(cache):
    @triton.jit
    def double(x, out):
        tl.store(out, 2 * tl.load(x))

    x, out = torch.ones(1, device="cuda", requires_grad=True), torch.zeros(1).cuda()
    ops.TritonKernel(double, writes=["out"])(1, x, out)
    assert (out.item(), x._version) == (2, 0) and out._version > 0
    with pytest.raises(RuntimeError, match="double has no backward pass"):
        (x + out).backward()


def test_a_helper_may_come_through_its_module_and_share_a_name(cache):
    @triton.jit
    def offsets(x):
        tl.store(x + functions.offsets(64), 0)

    ops.precompile("sm_90", lambda: ops.TritonKernel(offsets)(1, X))
    assert len(cache.entries) == 1


def test_constexprs_of_any_type_keep_it_and_no_local_hides_a_global(cache):
    @triton.jit
    def typed(x, FLAG: tl.constexpr, NAME: tl.constexpr, DTYPE: tl.constexpr):
        _0, _1, _2 = 0, 1, 2
        tl.static_assert(FLAG is True and NAME == "relu" and DTYPE.is_fp16())
        tl.static_assert(functions.TURN > 6)

    values = dict(FLAG=True, NAME="relu", DTYPE=tl.float16)
    ops.precompile("sm_90", lambda: ops.TritonKernel(typed, constexprs=values)(1, X))
    wrong = ops.TritonKernel(typed, constexprs=values | dict(FLAG=1))
    with pytest.raises(ValueError, match="static_assert"):
        ops.precompile("sm_90", lambda: wrong(1, X))


def test_annotations_hold(cache):
    @triton.jit
    def move(to: tl.pointer_type(tl.float32), source: tl.const, n: tl.int8):
        tl.static_assert(to.dtype.element_ty == tl.float32 and source.dtype.const)
        tl.store(to, tl.load(source + n))

    def call(*arguments):
        kernel = ops.TritonKernel(move, writes=["to"])
        ops.precompile("sm_90", lambda: kernel(1, *arguments))

    call(X.view(torch.uint8), X, 3)
    with pytest.raises(ValueError, match="`n` must fit in int8"):
        call(X, X, 300)
    with pytest.raises(TypeError, match="`to` must be a tensor"):
        call(16, X, 3)
    with pytest.raises(ValueError, match="`to` must be writable"):
        call(np.frombuffer(bytes(4), np.float32), X, 3)


def test_refuses_what_it_cannot_load():
    @triton.jit
    def lookup(x):
        tl.store(x, TABLE["a"])

    with pytest.raises(TypeError, match="lookup uses a dict from outside"):
        ops.TritonKernel(lookup)
    with pytest.raises(TypeError, match="got Autotuner"):
        ops.TritonKernel(triton.autotune([triton.Config({})], [])(functions.scale))
    with pytest.raises(ValueError, match="scale has no parameter `y`"):
        ops.TritonKernel(functions.scale, writes=["y"])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((), TypeError, "the grid must come first"),
        ((X, 2.0, 64), TypeError, "`grid` must be an integer, got "),
        (((1, 1, 1, 1), X, 2.0, 64), ValueError, "`grid` must have at most 3 axes"),
        ((1, X, 2.0), TypeError, "`n` is missing"),
        ((1, X, "2", 64), TypeError, "`factor` must be a tensor or a number"),
        ((1, X, 2.0, 64), ValueError, "all tensors must be on one nvidia device"),
    ],
)
def test_refuses_a_wrong_call(arguments, error, message):
    with pytest.raises(error, match=f"^scale: {message}"):
        ops.TritonKernel(functions.scale)(*arguments)


@needs_gpu
@pytest.mark.parametrize("n", [0, 1, 1000])
def test_gives_the_bits_of_tritons_own_launcher(cache, n):
    x, bias = torch.rand(n + 1, device="cuda")[1:], torch.rand(1, device="cuda")
    kernel = ops.TritonKernel(functions.wave)
    for options in ({}, {"bias": bias, "gain": 3}):
        out, expected = (torch.zeros(n, dtype=torch.float64).cuda() for _ in range(2))
        kernel((n, "BLOCK"), x, out, n, **options)
        functions.wave[(triton.cdiv(n, 64),)](x, expected, n, **options)
        assert torch.equal(out, expected)
        assert out.all()


@needs_gpu
def test_shared_and_scratch_memory_and_a_candidate_that_needs_too_much(cache):
    a, b = (torch.randint(4, (n, 1024), device="cuda").half() for n in (256, 384))
    out = torch.zeros(256, 384, device="cuda")
    large, fitting = ({"constexprs": {"SIDE": 128, "STEP": n}} for n in (256, 64))
    kernel = ops.TritonKernel(functions.product, writes=["out"])
    arguments = [(256, "SIDE"), (384, "SIDE")], a, b, out, 1024
    with pytest.raises(
        ValueError, match="bytes of shared memory, and this card allows"
    ):
        kernel(*arguments, config=large)
    kernel(*arguments, config=tuned(large, fitting))
    assert torch.equal(out, a.float() @ b.float().T)
    assert winners(cache) == [1]


@needs_gpu
def test_tuning_finds_the_fast_candidate_and_works_in_place_once(cache):
    x = torch.ones(2**24, device="cuda")
    kernel, stream = ops.TritonKernel(functions.scale), torch.cuda.Stream()
    config = tuned(*blocks(2, 1000, 1024), keys=["n"])
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
        x.fill_(3)
        kernel((len(x), "BLOCK"), x, 2.0, len(x), config=config)
        assert (x == 6).all()
    assert winners(cache) == [2]


@needs_gpu
def test_a_capture_compiles_but_does_not_tune(cache):
    x = torch.ones(4096, device="cuda")
    config = tuned(*blocks(16, 32, name="BLOCK_SIZE"), keys=["num_elements"])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ops.add(x, x, x, config=config)
    assert not winners(cache)
    ops.add(x, x, x, config=config)
    assert len(winners(cache)) == 1
    graph.replay()
    assert (x == 4).all()


@needs_gpu
def test_the_python_example(cache):
    importlib.import_module("examples.triton.own_kernel").main()
    assert winners(cache)


@needs_gpu
def test_a_cpp_program_needs_python_only_to_compile(cache):
    def run(**variables):
        environment = {**os.environ, "PATH": "/nowhere", **variables}
        return subprocess.run(
            ["examples/triton/add"], env=environment, capture_output=True, text=True
        )

    assert "could not run `python3`" in run().stderr
    major, minor = torch.cuda.get_device_capability()
    fill = ["-m", "infini.ops.triton_cache", f"--target=sm_{major}{minor}"]
    call = "add(float32[N, 4096], float32[N, 4096], config={'num_warps': 8})"
    subprocess.run([sys.executable, *fill, call], check=True)
    assert run().stdout == "1 + 2 = 3\n"
    cache.files[0].unlink()
    assert run(INFINI_OPS_TRITON_PYTHON=sys.executable).stdout == "1 + 2 = 3\n"
    assert len(cache.entries) == 1
