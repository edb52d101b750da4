"""What the benchmarks of the operators that write a paged cache share.

Their inputs are key, value, key_cache, value_cache, slot_mapping and a scale.
"""

from collections.abc import Callable, Sequence

import torch

from .case import Case, Measure, Random, odd

HEADS, HEAD, BLOCK = 8, 128, 16

Shapes = Callable[
    [int], Sequence[Sequence[int]]
]  # Of both caches' blocks, by item size.


def _case(tokens: int, shapes: Shapes, float8: bool) -> Case:
    blocks = -(-tokens // BLOCK)

    def cache(which: int) -> Callable[[str, torch.dtype], torch.Tensor]:
        def make(device: str, dtype: torch.dtype) -> torch.Tensor:
            dtype = torch.float8_e4m3fn if float8 else dtype
            return torch.zeros(
                blocks, *shapes(dtype.itemsize)[which], device=device, dtype=dtype
            )

        return make

    def slots(device: str, dtype: torch.dtype) -> torch.Tensor:
        """Prompts fill whole blocks, which lie anywhere."""
        starts = BLOCK * torch.randperm(blocks, device=device)
        return (starts[:, None] + torch.arange(BLOCK, device=device)).view(-1)[:tokens]

    def scale(device: str, dtype: torch.dtype) -> torch.Tensor | None:
        return torch.tensor(0.3, device=device) if float8 else None

    return Case(
        f"{tokens} x {HEADS} x {HEAD}{', float8' if float8 else ''}",
        [*[Random(tokens, HEADS, HEAD)] * 2, cache(0), cache(1), slots, scale],
        Measure.THROUGHPUT if tokens > 100 else Measure.LATENCY,
    )


def cases(shapes: Shapes, device: str) -> list[Case]:
    many = 512 if device == "cpu" else 65536
    usual = [_case(n, shapes, float8) for float8 in (False, True) for n in (1, many)]
    return [*usual, *odd(_case(45, shapes, False))]


def bytes_moved(
    key: torch.Tensor, value: torch.Tensor, key_cache: torch.Tensor, *others: object
) -> int:
    return 2 * key.numel() * (key.itemsize + key_cache.itemsize)


def stored(
    tokens: torch.Tensor, cache: torch.Tensor, scale: torch.Tensor | None
) -> torch.Tensor:
    return (
        tokens
        if scale is None
        else (tokens.float() / scale).clamp(-448, 448).to(cache.dtype)
    )
