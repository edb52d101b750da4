"""Times rival calls in turns, so that a drifting clock treats all alike."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

from .case import Call, Measure

_ROUNDS = 21
_LEAST_ROUNDS, _CASE_SECONDS = 5, 6  # A slow contender ends a case early.
_HOST_SECONDS = 0.02  # For one sample.
_GRAPH_SECONDS = 0.002
_MAX_QUEUED = 200  # Launches that a stream takes without making the host wait.

Timer = Callable[[], float]  # Takes one sample, in seconds per call.


def _host_timer(call: Call, device: str) -> Timer:
    def sample(count: int) -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        if count > 1:
            call()  # Brings this call's data and threads back after a rival's turn.
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    if device == "cuda":
        count = _MAX_QUEUED
    elif sample(1) > 5 * _HOST_SECONDS:
        count = 1
    else:
        count = max(3, round(_HOST_SECONDS / sample(3)))
    return lambda: sample(count)


class _GraphTimer:
    def __init__(self, call: Call, count: int) -> None:
        self._call = call  # It owns tensors that the graph uses.
        self._count = count
        self._events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            for _ in range(count):
                call()

    def __call__(self) -> float:
        start, end = self._events
        self._graph.replay()  # Keeps the GPU busy while the timed replay is queued.
        start.record()
        self._graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / self._count


def make_timer(call: Call, device: str, measure: Measure) -> Timer:
    """Times a GPU's kernels by graph replay, and all else by the clock.

    Raises if the call needs a graph, and none can capture it.
    """
    if device != "cuda" or measure == Measure.CALL:
        return _host_timer(call, device)
    count = round(_GRAPH_SECONDS / _GraphTimer(call, 2)())
    return _GraphTimer(call, min(_MAX_QUEUED, max(2, count)))


def medians(timers: Mapping[str, Timer]) -> dict[str, float]:
    """Returns the median of each timer's samples, which they take in turns."""
    rounds: list[dict[str, float]] = []
    end = time.monotonic() + _CASE_SECONDS
    while len(rounds) < (_ROUNDS if time.monotonic() < end else _LEAST_ROUNDS):
        rounds.append({name: timer() for name, timer in timers.items()})
    return {name: statistics.median(times[name] for times in rounds) for name in timers}


def median_seconds(
    calls: Mapping[str, Call], device: str, measure: Measure
) -> dict[str, float]:
    return medians(
        {name: make_timer(call, device, measure) for name, call in calls.items()}
    )


def bandwidth_limit(device: str) -> float:
    """Returns the best bytes per second of torch's copy and add, far outside the caches."""
    count = 2**28 if device == "cuda" else 2**26
    a, b, out = (torch.rand(count, device=device) for _ in range(3))
    calls: dict[str, Call] = {
        "copy": lambda: out.copy_(a),
        "add": lambda: torch.add(a, b, out=out),
    }
    seconds = median_seconds(calls, device, Measure.THROUGHPUT)
    return float(max(2 * a.nbytes / seconds["copy"], 3 * a.nbytes / seconds["add"]))
