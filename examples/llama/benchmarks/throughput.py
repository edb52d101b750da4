"""Times the engine on a workload."""

from collections.abc import Iterator
from typing import NamedTuple

from examples.llama import options
from examples.llama.benchmarks.traffic import Traffic
from examples.llama.benchmarks.workload import Workload
from examples.llama.engine import Engine
from examples.llama.model import Model


class Timing(NamedTuple):
    seconds: float  # Of a decode's step, or else of the whole workload.
    traffic: Traffic | None = None  # Of a decode.


def _traffic(engine: Engine) -> Traffic:
    """Runs one more step eagerly, to see which experts its tokens choose."""
    traffic = Traffic()
    engine.runner.graphs = None
    with traffic.counting():
        next(engine.run())
    return traffic


def measure(model: Model, workload: Workload, rounds: int) -> Timing:
    step_tokens = options.STEP_TOKENS.value
    engine = options.engine(model, workload.batch, workload.length(step_tokens))
    jobs = workload.jobs(engine.vocabulary, step_tokens)

    def start() -> Iterator[int]:
        requests = [engine.submit(*job) for job in jobs]
        return (len(requests[-1].answer) for _ in engine.run())

    seconds = workload.seconds(start, rounds)
    return Timing(seconds, _traffic(engine) if workload.is_decode else None)
