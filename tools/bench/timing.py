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


def _graph_timer(call: Call) -> Timer:
    def capture(count: int) -> Timer:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for _ in range(count):
                call()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

        def sample() -> float:
            graph.replay()  # Keeps the GPU busy while the timed replay is queued.
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            return float(start.elapsed_time(end)) / 1e3 / count

        return sample

    return capture(min(_MAX_QUEUED, max(2, round(_GRAPH_SECONDS / capture(2)()))))


def _is_replayed(device: str, measure: Measure) -> bool:
    return device == "cuda" and measure != Measure.CALL


def require_timeable(call: Call, device: str, measure: Measure) -> None:
    """Raises if the call would be timed in a graph, and none can capture it."""
    if _is_replayed(device, measure):
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            call()


def median_seconds(
    calls: Mapping[str, Call], device: str, measure: Measure
) -> dict[str, float]:
    """Returns each call's time: of graph replays for a GPU's kernels, else by the clock."""
    replay = _is_replayed(device, measure)
    timers = {
        name: _graph_timer(call) if replay else _host_timer(call, device)
        for name, call in calls.items()
    }
    rounds: list[dict[str, float]] = []
    end = time.monotonic() + _CASE_SECONDS
    while len(rounds) < (_ROUNDS if time.monotonic() < end else _LEAST_ROUNDS):
        rounds.append({name: timer() for name, timer in timers.items()})
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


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
