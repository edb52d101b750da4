"""CUDA graphs of calls in a row, in which each call waits for the last to end.

With programmatic dependent launch (PDL), a kernel starts while the one before it runs.
Ours all use it and few peers do, so a row of our calls would hide launches that a row
of theirs pays for. A graph records PDL in its edges, and those between calls are
replaced here by ordinary ones. Those within a call stay.
"""

import contextlib
import ctypes
import functools
import gc
import warnings
from collections.abc import Iterator, Sequence
from ctypes import POINTER, byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple

import torch

from .contenders import Call


class Edge(NamedTuple):
    source: int
    target: int
    data: int  # The 8 bytes of a CUgraphEdgeData, which are 0 for an ordinary edge.


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: Any) -> None:
    if error := getattr(_driver(), function)(*arguments):
        raise RuntimeError(f"{function} gave the CUDA error {error}")


def _last_nodes(stream: int) -> list[int]:
    """Returns the nodes that the stream's next captured kernel would follow."""
    nodes, data, count = POINTER(c_void_p)(), POINTER(c_uint64)(), c_size_t()
    outputs = (c_int(), c_uint64(), c_void_p(), nodes, data, count)
    _call("cuStreamGetCaptureInfo_v3", c_void_p(stream), *map(byref, outputs))
    return [nodes[i] for i in range(count.value)]


def edges(graph: int) -> list[Edge]:
    count = c_size_t()
    _call("cuGraphGetEdges_v2", c_void_p(graph), None, None, None, byref(count))
    if not count.value:
        return []
    columns = [(kind * count.value)() for kind in (c_void_p, c_void_p, c_uint64)]
    _call("cuGraphGetEdges_v2", c_void_p(graph), *columns, byref(count))
    return list(map(Edge, *columns))


def _make_ordinary(graph: int, sources: set[int]) -> None:
    for edge in edges(graph):
        if edge.source in sources:
            ends = byref(c_void_p(edge.source)), byref(c_void_p(edge.target))
            handle, data, one = c_void_p(graph), c_uint64(edge.data), c_size_t(1)
            _call("cuGraphRemoveDependencies_v2", handle, *ends, byref(data), one)
            _call("cuGraphAddDependencies_v2", handle, *ends, None, one)


@functools.cache
def has_pdl() -> bool:
    return bool(torch.version.cuda) and torch.cuda.get_device_capability() >= (9, 0)


@functools.cache
def _stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def _rehearse(call: Call) -> None:
    """Refuses a call that waits for the GPU: a failed capture spoils the process."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode")
        torch.cuda.set_sync_debug_mode("error")
    try:
        call()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@contextlib.contextmanager
def _capturing(graph: torch.cuda.CUDAGraph) -> Iterator[None]:
    """Unlike torch.cuda.graph, this takes no time to free memory first."""
    graph.capture_begin()
    gc.disable()  # Destroying another graph would end the capture.
    try:
        yield
    finally:
        gc.enable()
        graph.capture_end()


def capture(calls: Sequence[Call], count: int, overlap: bool) -> torch.cuda.CUDAGraph:
    """Captures `count` calls, which take `calls` in turn."""
    graph, stream = torch.cuda.CUDAGraph(keep_graph=True), _stream()
    separates = has_pdl() and not overlap
    last_nodes: set[int] = set()
    results = {}  # They keep their memory for a round, so that outputs rotate too.
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        _rehearse(calls[0])  # Libraries set up each stream on first use.
        stream.synchronize()
        with _capturing(graph):
            for i in range(count):
                results[i % len(calls)] = calls[i % len(calls)]()
                if separates:
                    last_nodes.update(_last_nodes(stream.cuda_stream))
    if separates:
        _make_ordinary(graph.raw_cuda_graph(), last_nodes)
    graph.instantiate()
    return graph
