"""The loop that serves requests."""

import collections
from collections.abc import Callable, Collection, Iterator, Sequence

import torch

from examples.llama.model import Model
from examples.llama.runner import Runner
from examples.llama.sampling import Sampling
from examples.llama.scheduler import Chunk, Limits, Request, Scheduler


class Engine:
    def __init__(
        self,
        model: Model,
        limits: Limits,
        sampling: Sampling | None = None,
        kv_dtype: torch.dtype | None = None,
    ) -> None:
        self.vocabulary = len(model.embedding)
        self.scheduler = Scheduler(limits)
        self.runner = Runner(model, limits, sampling or Sampling(), kv_dtype)
        # A GPU has the next step queued while the host waits for the tokens of one.
        self.lookahead = 1 if self.runner.is_cuda else 0
        self._in_flight: collections.deque[
            tuple[list[Chunk], Callable[[], list[int]]]
        ] = collections.deque()

    def submit(
        self,
        prompt: Sequence[int],
        count: int,
        stops: Collection[int] = (),
        seed: int = 0,
    ) -> Request:
        """Queues a request for up to `count` tokens. It may join a `run` under way."""
        if not prompt:
            raise ValueError("each prompt must have a token")
        if count < 1:
            raise ValueError(f"`count` must be at least 1, got {count}")
        for token in min(prompt), max(prompt):
            if not 0 <= token < self.vocabulary:
                raise ValueError(f"a prompt has token {token}, which the model lacks")
        request = Request(list(prompt), count, stops, seed % 2**31)
        self.scheduler.add(request)
        return request

    def run(self) -> Iterator[list[Request]]:
        """Yields, for each step, the requests whose `answer` it has made longer."""
        while (chunks := self.scheduler.schedule()) or self._in_flight:
            if chunks:
                self._in_flight.append((chunks, self.runner.launch(chunks)))
            if not chunks or len(self._in_flight) > self.lookahead:
                yield self._finish_step()

    def _finish_step(self) -> list[Request]:
        chunks, wait = self._in_flight.popleft()
        grown = []
        for chunk, token in zip(chunks, wait(), strict=True):
            # A step that was launched ahead may have run past a stop token.
            if chunk.draws and not chunk.request.is_done:
                chunk.request.answer.append(token)
                grown.append(chunk.request)
        return grown
