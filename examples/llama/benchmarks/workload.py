"""What the engines are timed on."""

import dataclasses
import random
import statistics
import time
from collections.abc import Callable, Iterator

Job = tuple[list[int], int]  # A prompt, and how many tokens its answer has.


@dataclasses.dataclass(frozen=True)
class Workload:
    """Random prompts, each with an answer of `count` tokens. With 1 it is a prefill.

    A mix has `mixed` prompts, of which `batch` run at once. Their lengths are spread
    evenly up to `context`, and those of their answers up to `count`.
    """

    batch: int
    context: int
    count: int
    mixed: int = 0

    @property
    def is_decode(self) -> bool:
        return self.count > 1 and not self.mixed

    @property
    def timed_tokens(self) -> int:
        """Counts the tokens of what is timed: a step, a prompt, or a mix's answers."""
        if self.mixed:
            return sum(count for _, count in self._lengths())
        return self.batch if self.is_decode else self.context

    def length(self, step_tokens: int) -> int:
        """Bounds a sequence, with its answer."""
        return self.context + self._lead(step_tokens) + self.count

    def prompts(self, vocabulary: int) -> list[list[int]]:
        draws, tokens = random.Random(0), range(vocabulary)
        return [draws.choices(tokens, k=length) for length, _ in self._lengths()]

    def jobs(self, vocabulary: int, step_tokens: int) -> list[Job]:
        counts = [self._lead(step_tokens) + count for _, count in self._lengths()]
        return list(zip(self.prompts(vocabulary), counts, strict=True))

    def seconds(self, start: Callable[[], Iterator[int]], rounds: int) -> float:
        """Returns the median of the rounds. Those of a decode divide its tokens.

        `start` submits the jobs. Its result runs them, and after each step gives the
        length of the last one's answer. A decode leaves some steps to be run.
        """
        if not self.is_decode:
            times = [_seconds(lambda: list(start())) for _ in range(1 + rounds)]
            return statistics.median(times[1:])
        steps = start()
        while next(steps) < 3:  # By then the graph has been replayed.
            pass
        rounds = min(rounds, self.count)
        part = range(self.count // rounds)
        times = [_seconds(lambda: [next(steps) for _ in part]) for _ in range(rounds)]
        return statistics.median(times) / len(part)

    def _lead(self, step_tokens: int) -> int:
        """Bounds the tokens that the first prompt draws before all have warmed up."""
        if not self.is_decode:
            return 0
        return self.batch * self.context // max(step_tokens - self.batch, 1) + 8

    def _lengths(self) -> list[tuple[int, int]]:
        if not self.mixed:
            return [(self.context, self.count)] * self.batch
        draw = random.Random(0).randint
        return [(draw(1, self.context), draw(1, self.count)) for _ in range(self.mixed)]

    def __str__(self) -> str:
        if self.mixed:
            return f"{self.mixed} mixed requests"
        if self.is_decode:
            return f"Decode {self.batch} x {self.context}"
        return f"Prefill {self.context}"


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
