"""Times the engine on a workload."""

import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

from examples.llama import options
from examples.llama.benchmarks.traffic import Traffic
from examples.llama.benchmarks.workload import Workload
from examples.llama.engine import Engine
from examples.llama.model import Model
from examples.llama.scheduler import Request


class Timing(NamedTuple):
    seconds: float  # Of a step, or of a whole prefill.
    traffic: Traffic | None = None  # Of a decode.


def _prefill(model: Model, workload: Workload, rounds: int) -> Timing:
    engine = options.engine(model, 1, workload.context + 1)
    (prompt,) = workload.prompts(engine.vocabulary)

    def seconds() -> float:
        start = time.perf_counter()
        engine.submit(prompt, 1)
        list(engine.run())
        return time.perf_counter() - start

    seconds()
    return Timing(statistics.median(seconds() for _ in range(rounds)))


def _traffic(engine: Engine, steps: Iterator[list[Request]]) -> Traffic:
    """Runs one step eagerly, to see which experts its tokens choose."""
    traffic = Traffic()
    graphs, engine.runner.graphs = engine.runner.graphs, None
    with traffic.counting():
        next(steps)
    engine.runner.graphs = graphs
    return traffic


def _decode(model: Model, workload: Workload, rounds: int) -> Timing:
    """The rounds divide the answers' tokens among them."""
    count = workload.count
    total = workload.lead(options.STEP_TOKENS.value) + count
    engine = options.engine(model, workload.batch, workload.context + total)
    requests = [engine.submit(p, total) for p in workload.prompts(engine.vocabulary)]
    steps = engine.run()
    while len(requests[-1].answer) < 3:  # By then the graph has been replayed.
        next(steps)

    def seconds(length: int) -> float:
        start = time.perf_counter()
        for _ in range(length):
            next(steps)
        return (time.perf_counter() - start) / length

    rounds = min(rounds, count)
    median = statistics.median(seconds(count // rounds) for _ in range(rounds))
    return Timing(median, _traffic(engine, steps))


def measure(model: Model, workload: Workload, rounds: int) -> Timing:
    return (_prefill if workload.is_prefill else _decode)(model, workload, rounds)
