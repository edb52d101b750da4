"""Which kernel serves a model's calls, and the workspace that it needs."""

import contextlib
import ctypes

import pytest
import torch

from infini import ops
from tests.dispatch_testing import CASES, ON_HOPPER, PORTABLE, make, traced_kernels
from tests.harness.compare import assert_same_bits
from tests.harness.promises_batch import batch_invariance


@pytest.fixture
def kernels(capfd):
    return lambda: traced_kernels(capfd)


def kernels_of(names, kernels, mode=contextlib.nullcontext):
    calls = [make(name, "cuda")[0] for name in names]
    kernels()  # Those that made the arguments.
    with mode():
        for call in calls:
            call()
    return kernels()


def with_workspace(size):
    return ops.Handle(workspace=torch.empty(size, dtype=torch.uint8, device="cuda"))


def captured(call, handle):
    """Returns the result of a graph's second replay, and whether the graph allocates."""
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        result = call(handle=handle)
    driver, raw = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(graph.raw_cuda_graph())
    nodes, count = (ctypes.c_void_p * 64)(), ctypes.c_size_t(64)
    assert driver.cuGraphGetNodes(raw, nodes, ctypes.byref(count)) == 0
    kinds, kind, memory_allocation = set(), ctypes.c_int(), 10
    for node in nodes[: count.value]:
        assert driver.cuGraphNodeGetType(ctypes.c_void_p(node), ctypes.byref(kind)) == 0
        kinds.add(kind.value)
    graph.replay()
    result.zero_()
    graph.replay()
    torch.cuda.synchronize()
    return result, memory_allocation in kinds


@pytest.mark.parametrize("name", CASES)
def test_the_kernel_on_the_cpu(name, kernels):
    call, workspace_size = make(name, "cpu")
    kernels()  # Those that made the arguments.
    assert workspace_size() == 0
    call()
    assert kernels() == [CASES[name][1]]


@ON_HOPPER
@pytest.mark.parametrize("name", CASES)
def test_the_kernel_on_a_gpu(name, kernels):
    call, _ = make(name, "cuda")
    kernels()
    for index in range(len(CASES[name][2])):
        call(implementation_index=index)
    assert kernels() == CASES[name][2]


@PORTABLE
@pytest.mark.parametrize(
    ("kernel", "names"),
    [
        ("mma", ["decode", "paged decodes", "packed decodes", "a shard of mla"]),
        ("mma", ["prefill", "a window", "mixed", "heads of 512", "mla"]),
        ("mma", ["quantized decode", "experts", "quantized experts"]),
        ("dequantize+blas", ["quantized prompt"]),
        ("simt", ["odd heads", "a mask", "int8"]),
    ],
)
def test_the_kernel_of_another_vendor(kernel, names, kernels):
    assert kernels_of(names, kernels) == [kernel] * len(names)


@ON_HOPPER
@pytest.mark.parametrize(
    ("kernel", "names"),
    [
        ("narrow_gemm", ["one token", "gate one token", "a prompt"]),
        ("narrow_gemm", ["route four tokens", "route 48 decodes", "route a prompt"]),
        ("unfused_router+narrow_gemm", ["a whole router", "a prompt's router"]),
        ("in_order_gemm", ["a token of a large layer"]),
        ("in_order_streaming", ["quantized decode", "a token's experts"]),
        ("hopper_gemm", ["16 tokens of a large layer", "experts", "float8 prompt"]),
        ("hopper_packed", ["quantized prompt", "quantized experts"]),
        ("fixed_split_decode", ["decode", "a long decode", "paged decodes"]),
        (
            "fixed_split_prefill",
            ["a window", "mixed", "packed decodes", "a shard of mla"],
        ),
    ],
)
def test_batch_invariance_keeps_a_gpu_on_tensor_cores(kernel, names, kernels):
    assert kernels_of(names, kernels, batch_invariance) == [kernel] * len(names)


@ON_HOPPER
@pytest.mark.parametrize("name", CASES)
def test_a_gpu_takes_the_same_kernel_with_too_little_workspace(name, kernels):
    call, _ = make(name, "cuda")
    kernels()
    assert_same_bits(call(handle=with_workspace(4)), call())
    assert kernels() == [CASES[name][2][0]] * 2


@ON_HOPPER
@pytest.mark.parametrize("name", [name for name in CASES if name != "no tokens"])
def test_a_gpu_allocates_nothing_with_the_size_that_it_asked_for(name):
    call, workspace_size = make(name, "cuda")
    expected = call()
    result, allocates = captured(call, with_workspace(workspace_size()))
    assert_same_bits(result, expected)
    assert not allocates


@ON_HOPPER
@pytest.mark.parametrize("name", ["a whole router", "mixed", "a shard of mla"])
def test_that_size_follows_batch_invariance(name):
    with batch_invariance():
        test_a_gpu_allocates_nothing_with_the_size_that_it_asked_for(name)


@ON_HOPPER
@pytest.mark.parametrize(
    "name", ["a long decode", "mixed", "half conv", "rgb conv", "float8 prompt"]
)
def test_a_gpu_allocates_within_a_graph_otherwise(name):
    call, workspace_size = make(name, "cuda")
    expected = call()
    result, allocates = captured(call, with_workspace(workspace_size() - 1))
    assert_same_bits(result, expected)
    assert allocates


@ON_HOPPER
def test_a_failed_allocation_on_a_gpu_is_an_error():
    call, _ = make("rgb conv", "cuda")
    out = call().zero_()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    try:
        with pytest.raises(
            RuntimeError, match="conv2d: could not allocate a workspace"
        ):
            call(out=out)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert not out.any()
