"""Continuous batching: which tokens of which requests each step runs."""

import collections
import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from examples.llama.cache import PAGE


@dataclasses.dataclass(frozen=True)
class Limits:
    sequences: int  # How many run at once.
    context: int  # The most tokens of one, with its answer.
    step_tokens: int = 8192  # A longer prompt is prefilled in chunks.
    cache_pages: int | None = None  # By default, a whole context for each sequence.

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and value < 1:
                raise ValueError(f"`{name}` must be at least 1, got {value}")

    @property
    def pages(self) -> int:
        return self.cache_pages or self.sequences * math.ceil(self.context / PAGE)


@dataclasses.dataclass(eq=False)
class Request:
    prompt: Sequence[int]
    count: int  # The most tokens to generate.
    stops: Collection[int] = ()
    seed: int = 0
    answer: list[int] = dataclasses.field(default_factory=list)  # With its stop token.

    # The scheduler's.
    seat: int = -1
    pages: list[int] = dataclasses.field(default_factory=list)
    scheduled: int = 0  # How many of its tokens have gone into steps.

    @property
    def capacity(self) -> int:
        """Counts the tokens that may go through the model. The last drawn does not."""
        return len(self.prompt) + self.count - 1

    @property
    def is_done(self) -> bool:
        has_stopped = bool(self.answer) and self.answer[-1] in self.stops
        return has_stopped or len(self.answer) == self.count


class Chunk(NamedTuple):
    """The positions of a request that one step runs."""

    request: Request
    start: int
    stop: int

    @property
    def draws(self) -> bool:
        return self.stop >= len(self.request.prompt)


class Scheduler:
    """First come, first served. It counts tokens, and need not know their values.

    A request gets all the pages that it may need when it starts, so none is preempted.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.waiting: collections.deque[Request] = collections.deque()
        self.running: list[Request] = []
        self.free_seats = list(range(limits.sequences))
        self.free_pages = list(range(limits.pages))

    def add(self, request: Request) -> None:
        room = min(self.limits.context, self.limits.pages * PAGE)
        if request.capacity >= room:
            raise ValueError(
                f"a prompt of {len(request.prompt)} tokens and {request.count} more "
                f"do not fit in a context of {room}"
            )
        self.waiting.append(request)

    def schedule(self) -> list[Chunk]:
        """Returns the next step: a token of each answer, and then parts of prompts."""
        for request in list(self.running):
            if request.is_done or request.scheduled == request.capacity:
                self._release(request)

        chunks: list[Chunk] = []
        budget = self.limits.step_tokens
        while budget > 0 and (len(chunks) < len(self.running) or self._admit()):
            request = self.running[len(chunks)]
            start = request.scheduled
            count = min(max(len(request.prompt) - start, 1), budget)
            chunks.append(Chunk(request, start, start + count))
            request.scheduled += count
            budget -= count
        return chunks

    def _admit(self) -> bool:
        if not (self.waiting and self.free_seats):
            return False
        pages = math.ceil(self.waiting[0].capacity / PAGE)
        if pages > len(self.free_pages):
            return False
        request = self.waiting.popleft()
        request.seat = self.free_seats.pop()
        request.pages = [self.free_pages.pop() for _ in range(pages)]
        self.running.append(request)
        return True

    def _release(self, request: Request) -> None:
        """A step in flight may still use these, but it runs before any later one."""
        self.running.remove(request)
        self.free_seats.append(request.seat)
        self.free_pages += request.pages
