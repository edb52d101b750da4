"""The memory in which layers keep what they know of each sequence."""

import dataclasses

import torch

from examples.llama.rotary import Rope

PAGE = 16  # Tokens.
# By the names that the operators give them.
FLOAT8 = {"fp8_e4m3": torch.float8_e4m3fn, "fp8_e5m2": torch.float8_e5m2}

Cache = tuple[torch.Tensor, ...]  # One layer's.


def kv_cache_dtype(cache: torch.Tensor) -> str:
    return next((name for name, t in FLOAT8.items() if t == cache.dtype), "auto")


@dataclasses.dataclass
class Memory:
    """Allocates caches. No kernel reads an entry before it is written."""

    pages: int
    seats: int  # Each running sequence has one.
    context: int  # The most tokens of a sequence.
    device: torch.device
    dtype: torch.dtype
    kv_dtype: torch.dtype
    _tables: dict[Rope, torch.Tensor] = dataclasses.field(default_factory=dict)

    def paged(self, *shape: int) -> torch.Tensor:
        """Returns room for a `shape` for each token."""
        size = (self.pages, PAGE, *shape)
        return torch.empty(size, device=self.device, dtype=self.kv_dtype)

    def states(self, *shape: int, dtype: torch.dtype) -> torch.Tensor:
        """Returns room for a `shape` for each sequence."""
        return torch.empty((self.seats, *shape), device=self.device, dtype=dtype)

    def cos_sin(self, rope: Rope) -> torch.Tensor:
        """Returns a table that all layers with these angles share."""
        if rope not in self._tables:
            self._tables[rope] = rope.table(self.context).to(self.device)
        return self._tables[rope]
