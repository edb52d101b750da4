"""Runs the scheduler's steps on the device, and never waits for it."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt
import torch

from examples.llama import graphs
from examples.llama.batch import Batch
from examples.llama.cache import PAGE, Memory
from examples.llama.model import Model
from examples.llama.sampling import Sampling
from examples.llama.scheduler import Chunk, Limits, Request
from infini import ops

Plan = dict[str, npt.NDArray[np.integer]]  # A step's indexes, by name.


class Runner:
    """Keeps each running sequence's tokens on the device, in a row of `texts`.

    A step reads its tokens there, and writes those that it draws. So the host can
    launch the next step before it knows them.
    """

    def __init__(
        self,
        model: Model,
        limits: Limits,
        sampling: Sampling,
        kv_dtype: torch.dtype | None,
    ) -> None:
        self.model, self.sampling = model, sampling
        self.device, dtype = model.embedding.device, model.embedding.dtype
        self.is_cuda = self.device.type == "cuda"
        self.graphs = graphs.Graphs() if self.is_cuda else None
        seats, context = limits.sequences, limits.context
        self.caches = model.allocate(
            Memory(limits.pages, seats, context, self.device, dtype, kv_dtype or dtype)
        )
        # One more row of each serves the seat -1, which padding has.
        self.texts = model.embedding.new_zeros((seats + 1, context), dtype=torch.int64)
        self.pages = np.zeros((seats + 1, math.ceil(context / PAGE)), np.int32)

    def launch(self, chunks: Sequence[Chunk]) -> Callable[[], list[int]]:
        """Starts a step. The result waits for it, and gives a token for each chunk."""
        for chunk in chunks:
            if chunk.start == 0:
                self._seat(chunk.request)
        max_query = max(chunk.stop - chunk.start for chunk in chunks)
        is_decode = max_query == 1 and all(chunk.start > 0 for chunk in chunks)
        replays = self.graphs if is_decode else None
        size = graphs.padded(len(chunks)) if replays else len(chunks)

        plan = self._plan(chunks, size)
        sizes = {name: len(indexes) for name, indexes in plan.items()}
        staged = self._staged(np.concatenate(list(plan.values()), dtype=np.int32))
        step = functools.partial(self._step, sizes, max_query, is_decode)
        if replays:
            tokens = replays.run(size, step, staged)
        else:
            tokens = step(staged.to(self.device, non_blocking=True))
        return self._download(tokens[: len(chunks)])

    def _seat(self, request: Request) -> None:
        text = np.full(self.texts.shape[1], -1, np.int64)
        text[: len(request.prompt)] = request.prompt
        self.texts[request.seat].copy_(self._staged(text), non_blocking=True)
        self.pages[request.seat, : len(request.pages)] = request.pages

    def _plan(self, chunks: Sequence[Chunk], size: int) -> Plan:
        rows = [
            (c.request.seat, c.start, c.stop, c.draws, c.request.seed) for c in chunks
        ]
        rows += [(-1, 0, 1, False, 0)] * (size - len(chunks))
        seats, firsts, stops, draws, seeds = np.array(rows).T
        counts = stops - firsts
        starts = np.concatenate([[0], counts.cumsum()])
        owners = seats.repeat(counts)
        positions = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(counts)
        slots = self.pages[owners, positions // PAGE] * PAGE + positions % PAGE
        spare, context = len(self.texts) - 1, self.texts.shape[1]
        return {
            "block_table": self.pages[seats].ravel(),
            "sources": np.where(owners < 0, spare, owners) * context + positions,
            "positions": positions,
            "slots": np.where(owners < 0, -1, slots),
            "starts": starts,
            "lengths": np.where(seats < 0, 0, stops),
            "seats": seats,
            "firsts": firsts,
            "last_rows": starts[1:] - 1,
            "text_rows": np.where(seats < 0, spare, seats),
            # A token that follows padding, or a part of a prompt, is thrown away.
            "targets": np.where(draws, seats * context + stops, self.texts.numel() - 1),
            "seeds": seeds,
        }

    @torch.inference_mode()
    def _step(
        self,
        sizes: dict[str, int],
        max_query: int,
        is_decode: bool,
        indexes: torch.Tensor,
    ) -> torch.Tensor:
        """Is the device's part of a step, which a graph can capture."""
        parts = indexes.split_with_sizes(list(sizes.values()))
        plan = dict(zip(sizes, parts, strict=True))
        batch = Batch(
            tokens=ops.embedding(plan["sources"], self.texts.view(-1, 1)).view(-1),
            positions=plan["positions"],
            slots=plan["slots"],
            starts=plan["starts"],
            lengths=plan["lengths"],
            block_table=plan["block_table"].view(sizes["seats"], -1),
            seats=plan["seats"],
            max_query=max_query,
            has_state=None if is_decode else ops.cast(plan["firsts"], torch.bool),
            logit_rows=None if is_decode else plan["last_rows"],
        )
        logits = self.model.logits(batch, self.caches)
        if self.sampling.repetition_penalty != 1:
            texts = ops.embedding(plan["text_rows"], self.texts)
            logits = self.sampling.penalize(logits, texts)
        tokens = self.sampling.draw(logits, plan["seeds"], batch.lengths)
        self.texts.view(-1).scatter_(0, ops.cast(plan["targets"], torch.int64), tokens)
        return tokens

    def _staged(self, array: npt.NDArray[np.integer]) -> torch.Tensor:
        """A copy from pinned memory does not wait, and torch keeps that until it ends."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory() if self.is_cuda else tensor

    def _download(self, tokens: torch.Tensor) -> Callable[[], list[int]]:
        if not self.is_cuda:
            return tokens.tolist
        host = torch.empty(tokens.shape, dtype=tokens.dtype, pin_memory=True)
        host.copy_(tokens, non_blocking=True)
        copied = torch.cuda.Event()
        copied.record()

        def wait() -> list[int]:
            copied.synchronize()
            return host.tolist()

        return wait
