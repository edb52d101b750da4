"""From prompts to tokens: one prefill, and then one step for each token."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import torch

from examples.llama.cache import Decode, PagedCache, Prefill
from examples.llama.model import Llama
from examples.llama.rotary import rotary_table
from infini import ops


@dataclasses.dataclass(frozen=True)
class Sampling:
    temperature: float = 0  # 0 takes the likeliest token.
    top_k: int = 50
    top_p: float = 1
    seed: int = 0

    def draw(self, logits: torch.Tensor, batch: Decode) -> None:
        """Puts each sequence's next token in the batch."""
        if self.temperature > 0:
            logits = ops.cast(logits, torch.float32)  # float16 could overflow.
            ops.mul(logits, 1 / self.temperature, logits)
        ops.top_k_top_p_sampling_from_logits(
            logits,
            self.top_k if self.temperature > 0 else 1,
            self.top_p,
            seed=self.seed,
            offset=batch.positions,  # A tensor, so that a graph draws anew.
            out=batch.tokens,
        )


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
    cache = PagedCache(model, [length + count for length in lengths])
    rotary = rotary_table(model.shape, max(lengths) + count).to(cache.device)
    batch = Decode(cache, lengths)

    def step() -> None:
        logits = model.logits(batch, rotary)
        ops.add(batch.positions, 1, batch.positions)
        sampling.draw(logits, batch)

    sampling.draw(model.logits(Prefill(cache, prompts), rotary), batch)
    advance = _captured(step) if cache.device.type == "cuda" else step
    for done in range(count):
        if done > 0:
            advance()
        yield batch.tokens.tolist()
