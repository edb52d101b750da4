"""From prompts to tokens: one prefill, and then one step for each token."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import torch

from examples.llama.cache import Decode, PagedCache, Prefill
from examples.llama.model import Batch, Llama
from examples.llama.rotary import rotary_table
from infini import ops


@dataclasses.dataclass(frozen=True)
class Sampling:
    temperature: float = 0  # 0 takes the likeliest token, and the first of a tie.
    top_k: int = 50
    top_p: float = 1
    seed: int = 0
    repetition_penalty: float = 1  # Above 1, tokens already in a text are less likely.

    def draw(self, logits: torch.Tensor, batch: Decode) -> None:
        """Puts each sequence's next token in the batch."""
        if self.temperature == 0:  # A `top_k` of 1 would draw among tied logits.
            _, first = ops.max(logits, dim=1)
            ops.cast(first, out=batch.tokens)
            return
        logits = ops.cast(logits, torch.float32)  # float16 could overflow.
        ops.mul(logits, 1 / self.temperature, logits)
        ops.top_k_top_p_sampling_from_logits(
            logits,
            self.top_k,
            self.top_p,
            seed=self.seed,
            offset=batch.positions,  # A tensor, so that a graph draws anew.
            out=batch.tokens,
        )


class _Repetitions:
    """Each sequence's penalty for each token, as in CTRL (Keskar et al., 2019)."""

    def __init__(
        self, model: Llama, prompts: Sequence[Sequence[int]], penalty: float
    ) -> None:
        self.penalty = penalty
        size = len(prompts), model.shape.vocabulary
        self.factors = model.embedding.new_ones(size, dtype=torch.float32)
        for row, prompt in zip(self.factors, prompts, strict=True):
            row[list(prompt)] = penalty

    def add(self, tokens: torch.Tensor) -> None:
        self.factors.scatter_(1, ops.cast(tokens, torch.int64)[:, None], self.penalty)

    def penalized(self, logits: torch.Tensor) -> torch.Tensor:
        """Divides the positive logits, and multiplies the negative ones."""
        logits = ops.cast(logits, torch.float32)
        pick = ops.minimum if self.penalty > 1 else ops.maximum
        divided = ops.div(logits, self.factors, out=None)
        out: torch.Tensor = pick(divided, ops.mul(logits, self.factors))
        return out


def _captured(step: Callable[[], None]) -> Callable[[], None]:
    """Returns what launches all of `step`'s kernels at once."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def generate(
    model: Llama, prompts: Sequence[Sequence[int]], count: int, sampling: Sampling
) -> Iterator[list[int]]:
    """Yields the next token of every prompt, `count` times."""
    lengths = [len(prompt) for prompt in prompts]
    if not all(lengths):
        raise ValueError("each prompt must have a token")
    if (largest := max(map(max, prompts))) >= model.shape.vocabulary:
        raise ValueError(f"a prompt has token {largest}, which the model lacks")
    cache = PagedCache(model, [length + count for length in lengths])
    rotary = rotary_table(model.shape, max(lengths) + count).to(cache.device)
    batch = Decode(cache, lengths)

    penalty = sampling.repetition_penalty
    repetitions = _Repetitions(model, prompts, penalty) if penalty != 1 else None

    @torch.inference_mode()
    def draw(after: Batch) -> None:
        logits = model.logits(after, rotary)
        if after is batch:
            ops.add(batch.positions, 1, batch.positions)
        sampling.draw(repetitions.penalized(logits) if repetitions else logits, batch)
        if repetitions:
            repetitions.add(batch.tokens)

    draw(Prefill(cache, prompts))
    step = functools.partial(draw, batch)
    advance = _captured(step) if cache.device.type == "cuda" else step
    for done in range(count):
        if done > 0:
            advance()
        yield batch.tokens.tolist()
