"""A paged cache of keys and values, and the two kinds of batch that fill it."""

import itertools
from collections.abc import Iterable, Sequence

import torch

from examples.llama.model import Llama
from infini import ops

PAGE = 16  # Tokens.


class PagedCache:
    def __init__(self, model: Llama, capacities: Sequence[int]) -> None:
        """Gives each sequence pages for so many tokens. A server would, as they grow."""
        shape = model.shape
        self.device = model.embedding.device
        self.windows = [(shape.windows.get(i, 0) - 1, 0) for i in range(shape.layers)]

        free = itertools.count()
        self.pages = [[next(free) for _ in range(0, n, PAGE)] for n in capacities]
        width = max(map(len, self.pages))
        self.table = self.indexes(row + [-1] * (width - len(row)) for row in self.pages)

        size = (next(free), PAGE, shape.kv_heads, shape.head_size)
        self.keys = [model.embedding.new_empty(size) for _ in model.layers]
        self.values = [model.embedding.new_empty(size) for _ in model.layers]

    def indexes(self, values: Iterable[int | list[int]]) -> torch.Tensor:
        return torch.tensor(list(values), dtype=torch.int32, device=self.device)


class Prefill:
    """All tokens of all prompts, packed with no padding."""

    def __init__(self, cache: PagedCache, prompts: Sequence[Sequence[int]]) -> None:
        self.cache = cache
        self.tokens = cache.indexes(itertools.chain(*prompts))
        self.positions = cache.indexes(i for p in prompts for i in range(len(p)))
        self.slots = cache.indexes(
            pages[i // PAGE] * PAGE + i % PAGE
            for prompt, pages in zip(prompts, cache.pages, strict=True)
            for i in range(len(prompt))
        )
        ends = list(itertools.accumulate(map(len, prompts)))
        self.starts = cache.indexes([0, *ends])
        self.last_rows = cache.indexes(end - 1 for end in ends)

    def attend(
        self, layer: int, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
    ) -> torch.Tensor:
        cache = self.cache
        ops.reshape_and_cache_flash(
            k, v, self.slots, cache.keys[layer], cache.values[layer]
        )
        out: torch.Tensor = ops.flash_attn_varlen_func(
            q,
            k,
            v,
            self.starts,
            self.starts,
            causal=True,
            window_size=cache.windows[layer],
        )
        return out

    def last(self, hidden: torch.Tensor) -> torch.Tensor:
        return ops.embedding(self.last_rows, hidden)


class Decode:
    """One token of each sequence. Its tensors change in place from step to step."""

    def __init__(self, cache: PagedCache, lengths: Iterable[int]) -> None:
        self.cache = cache
        self.positions = cache.indexes(lengths)
        self.tokens = torch.empty_like(self.positions)

    def attend(
        self, layer: int, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
    ) -> torch.Tensor:
        cache = self.cache
        out: torch.Tensor = ops.flash_attn_with_kvcache(
            q.unsqueeze(1),
            cache.keys[layer],
            cache.values[layer],
            k.unsqueeze(1),
            v.unsqueeze(1),
            cache_seqlens=self.positions,
            block_table=cache.table,
            window_size=cache.windows[layer],
        )
        return out.squeeze(1)

    def last(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden
