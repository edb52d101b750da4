"""Times rival calls in turns, so that a drifting clock treats all alike."""

import functools
import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence

import torch

from . import graphs
from .contenders import Call
from .rotation import MAX_CALLS, cache_bytes

_ROUNDS = 15
_LEAST_ROUNDS, _CASE_SECONDS = 5, 0.3  # Slow contenders end a case early.
_HOST_SECONDS = 0.01  # For one sample.
_GRAPH_SECONDS = 0.0015
_MAX_QUEUED = 200  # Launches that a stream takes without making the host wait.

Timer = Callable[[], float]  # Takes one sample, in seconds per call.


def host_timer(calls: Sequence[Call], device: str) -> Timer:
    """Times `calls` in turn by the clock. On a GPU, that is the time to launch them."""
    turns = itertools.cycle(calls)
    results: list[object] = [None] * len(calls)

    def sample(count: int) -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        if count > 1:
            next(turns)()  # Wakes this contender's threads after a rival's turn.
        batch = [(i % len(calls), next(turns)) for i in range(count)]
        start = time.perf_counter()
        for slot, call in batch:
            results[slot] = call()  # Held for a round, so that outputs rotate too.
        return (time.perf_counter() - start) / count

    if device == "cuda":
        count = _MAX_QUEUED
    elif sample(1) > _HOST_SECONDS:
        count = 1
    else:
        count = max(1, round(_HOST_SECONDS / sample(3)))
    return lambda: sample(count)


@functools.cache
def _ballast() -> torch.Tensor:
    """Returns floats of 8 times the L2 cache's size."""
    return torch.ones(2 * cache_bytes("cuda"), device="cuda")


class _GraphTimer:
    def __init__(self, calls: Sequence[Call], count: int, overlap: bool) -> None:
        self._calls = calls  # They own tensors that the graph uses.
        self._count = count
        self._events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        self._graph = graphs.capture(calls, count, overlap)
        self()  # The first replay uploads the graph.

    def __call__(self) -> float:
        start, end = self._events
        # Flushes the L2 cache, and keeps the GPU busy while the replay is queued.
        _ballast().sum()
        start.record()
        self._graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / self._count


def graph_timer(calls: Sequence[Call], *, repeats: bool, overlap: bool) -> Timer:
    """Times a GPU's kernels by graph replay. Raises if no graph can capture them.

    Args:
      calls: What the graph takes in turn.
      repeats: Whether it may take one of them twice.
      overlap: Whether a call may start before the last has ended.
    """
    count = round(_GRAPH_SECONDS / _GraphTimer(calls, 1, overlap)())
    count = max(1, min(count, MAX_CALLS if repeats else len(calls)))
    return _GraphTimer(calls, count, overlap)


def medians(timers: Mapping[str, Timer]) -> dict[str, float]:
    """Returns the median of each timer's samples, which they take in turns."""
    rounds: list[dict[str, float]] = []
    end = time.monotonic() + _CASE_SECONDS
    while len(rounds) < (_ROUNDS if time.monotonic() < end else _LEAST_ROUNDS):
        rounds.append({name: timer() for name, timer in timers.items()})
    return {name: statistics.median(times[name] for times in rounds) for name in timers}


def bandwidth_limit(device: str, overlap: bool) -> float:
    """Returns the best bytes per second of torch's copy and add, far outside the caches."""
    count = 2**27 if device == "cuda" else 2**26
    a, b, out = (torch.rand(count, device=device) for _ in range(3))

    def timer(call: Call) -> Timer:
        if device == "cuda":
            return graph_timer([call], repeats=True, overlap=overlap)
        return host_timer([call], device)

    copy, add = lambda: out.copy_(a), lambda: torch.add(a, b, out=out)
    seconds = medians({"copy": timer(copy), "add": timer(add)})
    return float(max(2 * a.nbytes / seconds["copy"], 3 * a.nbytes / seconds["add"]))
