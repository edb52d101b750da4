"""The cases of the `flash` operators: causal attention on a batch of sequences."""

import dataclasses
import enum
import itertools
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import scaled_latents
from .case import Case, Family, Maker, Random, sizes_of
from .contenders import Call, Contender
from .models import Model

PAGE = 16
DESCALE = 0.05  # Of every float8 q, k and v.
_MLA_PAGE = 64  # The only size that FlashMLA takes.
_DECODE_QUERIES = 8  # A sequence with more is a prefill.
_FLOAT8_SLACK = 4  # Peers round the weights of the values to float8.


class Layout(enum.Enum):
    """How a case holds its keys and values. The value is a note in its label."""

    PAGED = ""  # Two caches, each [pages, page, H, D].
    PACKED = "packed"  # As q is.
    JOINED = "one cache"  # vLLM's, in which each head's value follows its key.
    LATENT = "MLA"  # One head, whose value is the start of its key.
    SPARSE = "sparse MLA"  # Slots of `scaled_latents`, of which each query lists some.


@dataclasses.dataclass(frozen=True)
class Batch:
    queries: Sequence[int]  # Of each sequence.
    keys: Sequence[int]
    layout: Layout
    window: int  # The keys that a query sees, or 0 for all up to its own.
    v_dim: int
    padding: int  # Empty sequences after the others. Peers are spared them.

    @property
    def window_size(self) -> tuple[int, int]:
        return (self.window - 1, 0) if self.window else (-1, -1)

    def visible(self, keys: int) -> int:
        return min(keys, self.window or keys)


@dataclasses.dataclass(frozen=True)
class Inputs:
    q: torch.Tensor  # [T, H, D]
    k: torch.Tensor
    v: torch.Tensor  # It may be a view of k, or of the same cache.
    table: torch.Tensor  # Of pages, or each query's slots. Packed keys ignore it.
    sinks: torch.Tensor | None
    batch: Batch

    @classmethod
    def of(cls, *arguments: Any) -> "Inputs":
        """Takes a case's inputs, in which one cache is one tensor."""
        q, k, v, table, sinks, batch = arguments
        if batch.layout == Layout.JOINED:
            k, v = k.split([q.shape[2], batch.v_dim], -1)
        return cls(q, k, k[..., : batch.v_dim] if v is None else v, table, sinks, batch)

    @property
    def is_float8(self) -> bool:
        return self.q.itemsize == 1

    def lengths(self, lengths: Sequence[int]) -> torch.Tensor:
        return lengths_on(self.q.device, lengths)

    def starts(self, lengths: Sequence[int]) -> torch.Tensor:
        return starts_on(self.q.device, lengths)

    def by_sequence(self) -> torch.Tensor:
        """Returns q as `[B, S, H, D]`."""
        return torch.unflatten(self.q, 0, [len(self.batch.keys), -1])

    def descale(self) -> torch.Tensor | None:
        return (
            self.q.new_full([1], DESCALE, dtype=torch.float32)
            if self.is_float8
            else None
        )

    def flash_options(self) -> dict[str, Any]:
        """Returns the keywords that ours and FlashAttention-3 take alike."""
        options: dict[str, Any] = {
            "causal": True,
            "window_size": self.batch.window_size,
            "s_aux": self.sinks,
        }
        if (descale := self.descale()) is not None:
            each = descale.expand(len(self.batch.keys), self.k.shape[-2])
            options |= {"q_descale": each, "k_descale": each, "v_descale": each}
        return options


def contender(prepare: Callable[[Inputs], Call]) -> Contender:
    return lambda *arguments: prepare(Inputs.of(*arguments))


def lengths_on(device: torch.device, lengths: Sequence[int]) -> torch.Tensor:
    return torch.tensor(lengths, dtype=torch.int32, device=device)


def starts_on(device: torch.device, lengths: Sequence[int]) -> torch.Tensor:
    return lengths_on(device, [0, *itertools.accumulate(lengths)])


def ragged(sequences: int, mean: int) -> list[int]:
    """Returns lengths that are spread evenly from a half to 1.5 times the mean."""
    lengths = [
        mean // 2 + mean * (2 * i + 1) // (2 * sequences) for i in range(sequences)
    ]
    random.Random(0).shuffle(lengths)
    return lengths


def _float8(*shape: int) -> Maker:
    normal = Random(*shape, std=1 / DESCALE)
    return lambda device, dtype: normal(device, dtype).to(torch.float8_e4m3fn)


def _scaled_latents(*shape: int) -> Maker:
    normal = Random(*shape)
    return lambda device, dtype: scaled_latents.quantized(normal(device, dtype))


def _page_table(pages: Sequence[int]) -> Maker:
    def make(device: str, _: torch.dtype) -> torch.Tensor:
        shuffled = torch.randperm(sum(pages), dtype=torch.int32).split(list(pages))
        return torch.nn.utils.rnn.pad_sequence(list(shuffled), True).to(device)

    return make


def _chosen_slots(pages: Sequence[int], batch: Batch, count: int) -> Maker:
    """Each query token chooses `count` of its sequence's keys at random."""

    def make(device: str, dtype: torch.dtype) -> torch.Tensor:
        table = _page_table(pages)("cpu", dtype)
        slots = [
            own[chosen // _MLA_PAGE] * _MLA_PAGE + chosen % _MLA_PAGE
            for own, queries, keys in zip(table, batch.queries, batch.keys, strict=True)
            for chosen in (torch.randperm(keys)[:count] for _ in range(queries))
        ]
        return torch.stack(slots).to(device, torch.int32)

    return make


def case(
    model: Model,
    label: str,
    queries: Sequence[int],
    keys: Sequence[int],
    layout: Layout = Layout.PAGED,
    *,
    windowed: bool = False,
    sinks: bool = False,
    float8: bool = False,
    padded: bool = False,
) -> Case:
    """Returns the case of sequences with so many new tokens, and so many keys in all.

    If it is `padded`, it has as many empty sequences as tokens, as a captured graph may.
    """
    kv_heads, dim, page = model.kv_heads, model.head_dim, PAGE
    v_dim = model.v_head_dim or dim
    if layout in (Layout.LATENT, Layout.SPARSE):
        kv_heads, dim, page = 1, model.kv_lora_rank + model.rope_dim, _MLA_PAGE
        v_dim = model.kv_lora_rank
    window, padding = model.window if windowed else 0, sum(queries) if padded else 0
    batch = Batch(queries, keys, layout, window, v_dim, padding)
    pages = [-(-length // page) for length in keys]
    rows = (sum(keys),) if layout == Layout.PACKED else (sum(pages), page)

    values: Callable[..., Maker] = _float8 if float8 else Random
    k = values(*rows, kv_heads, dim + v_dim if layout == Layout.JOINED else dim)
    table = _page_table(pages)
    pairs = sum(
        batch.visible(length - i)
        for count, length in zip(queries, keys, strict=True)
        for i in range(count)
    )
    if layout == Layout.SPARSE:
        k = _scaled_latents(*rows, kv_heads, dim)
        table = _chosen_slots(pages, batch, model.chosen_keys)
        pairs = sum(queries) * model.chosen_keys

    notes = {
        layout.value: layout != Layout.PAGED,
        f"window of {window}": windowed,
        "sinks": sinks,
        "float8": float8,
        f"{padding} empty sequences": padded,
    }
    has_v = layout in (Layout.PAGED, Layout.PACKED)
    return Case(
        ", ".join([model.name, label, *(note for note in notes if notes[note])]),
        [
            values(sum(queries), model.heads, dim),
            k,
            values(*rows, kv_heads, v_dim) if has_v else None,
            table,
            # Some must outweigh thousands of keys, or no check would notice them.
            Random(model.heads, std=5) if sinks else None,
            batch,
        ],
        flops=2 * pairs * model.heads * (dim + v_dim),
        family=Family.PREFILL if max(queries) > _DECODE_QUERIES else Family.DECODE,
        takes_float32=False,
        sizes=sizes_of(len(keys)),
        peer_slack=_FLOAT8_SLACK if float8 else 1,
    )


def _size(sequences: int, mean: int) -> str:
    return f"{sequences} x {'~' if sequences > 1 else ''}{mean}"


def decode(
    model: Model,
    sequences: int,
    mean: int,
    layout: Layout = Layout.PAGED,
    tokens: int = 1,
    **options: bool,
) -> Case:
    """Each sequence has `tokens` new ones, as in speculative decoding."""
    label = _size(sequences, mean) + (f", {tokens} draft tokens" if tokens > 1 else "")
    queries, keys = [tokens] * sequences, ragged(sequences, mean)
    return case(model, label, queries, keys, layout, **options)


def prefill(
    model: Model,
    sequences: int,
    mean: int,
    layout: Layout = Layout.PAGED,
    **options: bool,
) -> Case:
    lengths = ragged(sequences, mean)
    return case(model, _size(sequences, mean), lengths, lengths, layout, **options)


def bytes_moved(*arguments: Any) -> int:
    """Counts only the keys that some query sees."""
    q, k, v, table, _, batch = arguments
    sizes = zip(batch.queries, batch.keys, strict=True)
    seen = sum(
        batch.visible(keys - queries + 1) + queries - 1 for queries, keys in sizes
    )
    if batch.layout == Layout.SPARSE:
        seen = len(table.unique())
    per_key = k.shape[-2] * (k.shape[-1] + (0 if v is None else batch.v_dim))
    outputs = len(q) * q.shape[1] * batch.v_dim
    return int(seen * per_key * k.itemsize + q.nbytes + outputs * max(2, q.itemsize))
