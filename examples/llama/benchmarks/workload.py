"""What the engines are timed on."""

import dataclasses
import random


@dataclasses.dataclass(frozen=True)
class Workload:
    """Random prompts, each with an answer of `count` tokens. With 1 it is a prefill."""

    batch: int
    context: int
    count: int

    @property
    def is_prefill(self) -> bool:
        return self.count == 1

    @property
    def timed_tokens(self) -> int:
        """Counts the tokens of what is timed: a prompt, or a step of the batch."""
        return self.context if self.is_prefill else self.batch

    def lead(self, step_tokens: int) -> int:
        """Bounds the tokens that the first prompt draws before all have warmed up."""
        return self.batch * self.context // max(step_tokens - self.batch, 1) + 8

    def prompts(self, vocabulary: int) -> list[list[int]]:
        draws = random.Random(0)
        tokens = range(vocabulary)
        return [draws.choices(tokens, k=self.context) for _ in range(self.batch)]

    def __str__(self) -> str:
        if self.is_prefill:
            return f"Prefill {self.context}"
        return f"Decode {self.batch} x {self.context}"
