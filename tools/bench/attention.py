"""What the benchmarks of the `flash_attn` operators share: causal attention on a batch.

A case's inputs are q `[T, H, D]`, k, v, the page table and the `Batch`. With no table,
k and v are packed as q is. With no v, they are MLA's latent cache.
"""

import dataclasses
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .case import Case, Family, Maker, Random, sizes_of
from .contenders import Call, Contender, vllm
from .models import Model

PAGE = 16
_MLA_PAGE = 64  # The only size that FlashMLA takes.
_REFERENCE_QUERIES = 1024  # At a time, which bounds the memory of their scores.
_DECODE_QUERIES = 8  # A sequence with more is a prefill.


@dataclasses.dataclass(frozen=True)
class Batch:
    queries: Sequence[int]  # Of each sequence.
    keys: Sequence[int]
    window: int  # The keys that a query sees, or 0 for all up to its own.
    v_dim: int

    @property
    def window_size(self) -> tuple[int, int]:
        return (self.window - 1, 0) if self.window else (-1, -1)

    def visible(self, keys: int) -> int:
        return min(keys, self.window or keys)


def ragged(sequences: int, mean: int) -> list[int]:
    """Returns lengths that are spread evenly from a half to 1.5 times the mean."""
    lengths = [
        mean // 2 + mean * (2 * i + 1) // (2 * sequences) for i in range(sequences)
    ]
    random.Random(0).shuffle(lengths)
    return lengths


def _page_table(pages: Sequence[int]) -> Maker:
    def make(device: str, _: torch.dtype) -> torch.Tensor:
        shuffled = torch.randperm(sum(pages), dtype=torch.int32).split(list(pages))
        return torch.nn.utils.rnn.pad_sequence(list(shuffled), True).to(device)

    return make


def case(
    model: Model,
    label: str,
    queries: Sequence[int],
    keys: Sequence[int],
    *,
    paged: bool = True,
    windowed: bool = False,
    latent: bool = False,
) -> Case:
    """Returns the case of sequences with so many new tokens, and so many keys in all."""
    kv_heads, dim, page = model.kv_heads, model.head_dim, PAGE
    v_dim = model.v_head_dim or dim
    if latent:
        kv_heads, dim, page = 1, model.kv_lora_rank + model.rope_dim, _MLA_PAGE
        v_dim = model.kv_lora_rank
    batch = Batch(queries, keys, model.window if windowed else 0, v_dim)
    pages = [-(-length // page) for length in keys]
    rows = (sum(pages), page) if paged else (sum(keys),)
    pairs = sum(
        batch.visible(k - i)
        for q, k in zip(queries, keys, strict=True)
        for i in range(q)
    )
    notes = {"MLA": latent, f"window of {batch.window}": windowed, "packed": not paged}
    return Case(
        ", ".join([model.name, label, *(note for note in notes if notes[note])]),
        [
            Random(sum(queries), model.heads, dim),
            Random(*rows, kv_heads, dim),
            None if latent else Random(*rows, kv_heads, v_dim),
            _page_table(pages) if paged else None,
            batch,
        ],
        flops=2 * pairs * model.heads * (dim + v_dim),
        family=Family.PREFILL if max(queries) > _DECODE_QUERIES else Family.DECODE,
        takes_float32=False,
        sizes=sizes_of(len(keys)),
    )


def _size(sequences: int, mean: int) -> str:
    return f"{sequences} x {'~' if sequences > 1 else ''}{mean}"


def decode(
    model: Model, sequences: int, mean: int, tokens: int = 1, **options: bool
) -> Case:
    """Each sequence has `tokens` new ones, as in speculative decoding."""
    label = _size(sequences, mean) + (f", {tokens} draft tokens" if tokens > 1 else "")
    return case(model, label, [tokens] * sequences, ragged(sequences, mean), **options)


def prefill(model: Model, sequences: int, mean: int, **options: bool) -> Case:
    lengths = ragged(sequences, mean)
    return case(model, _size(sequences, mean), lengths, lengths, **options)


def values(k: torch.Tensor, v: torch.Tensor | None, batch: Batch) -> torch.Tensor:
    return k[..., : batch.v_dim] if v is None else v


def lengths_on(device: torch.device, lengths: Sequence[int]) -> torch.Tensor:
    return torch.tensor(lengths, dtype=torch.int32, device=device)


def starts_on(device: torch.device, lengths: Sequence[int]) -> torch.Tensor:
    return lengths_on(device, [0, *itertools.accumulate(lengths)])


def bytes_moved(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor | None, _: object, batch: Batch
) -> int:
    """Counts only the keys that some query sees."""
    sizes = zip(batch.queries, batch.keys, strict=True)
    seen = sum(
        batch.visible(keys - queries + 1) + queries - 1 for queries, keys in sizes
    )
    per_key = k.shape[-2] * (k.shape[-1] + (0 if v is None else batch.v_dim))
    per_query = q.shape[1] * (q.shape[2] + batch.v_dim)
    return seen * per_key * k.itemsize + len(q) * per_query * q.itemsize


def _sequences(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor | None,
    table: torch.Tensor | None,
    batch: Batch,
) -> Iterator[tuple[torch.Tensor, ...]]:
    """Yields each one's q, k and v, as `[heads, length, dim]`."""

    def split(x: torch.Tensor) -> Iterator[torch.Tensor]:
        if table is None:
            return iter(torch.split(x, list(batch.keys)))
        return (
            x[pages[: -(-length // x.shape[1])]].flatten(0, 1)[:length]
            for pages, length in zip(table, batch.keys, strict=True)
        )

    every = q.split(list(batch.queries)), split(k), split(values(k, v, batch))
    for sequence in zip(*every, strict=True):
        yield tuple(x.transpose(0, 1) for x in sequence)


def _mask(queries: int, keys: int, window: int, device: torch.device) -> torch.Tensor:
    mask = torch.ones(queries, keys, dtype=torch.bool, device=device).tril(
        keys - queries
    )
    return mask.triu(keys - queries - window + 1) if window else mask


def _causal(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, window: int
) -> torch.Tensor:
    """The plain formula on `[heads, length, dim]`. The last query is the last key's."""
    parts, end = [], k.shape[1] - q.shape[1]
    for part in q.split(_REFERENCE_QUERIES, 1):
        heads, queries, dim = part.shape
        end += queries
        scores = part.reshape(len(k), -1, dim) @ k[:, :end].mT / math.sqrt(dim)
        hidden = ~_mask(queries, end, window, q.device)
        scores.view(heads, queries, end).masked_fill_(hidden, -torch.inf)
        parts.append((scores.softmax(-1) @ v[:, :end]).view(heads, queries, -1))
    return torch.cat(parts, 1)


def reference(*inputs: Any) -> torch.Tensor:
    window, sequences = inputs[-1].window, _sequences(*inputs)
    return torch.cat(
        [_causal(q, k, v, window).transpose(0, 1) for q, k, v in sequences]
    )


def _sdpa(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, window: int) -> Call:
    """Returns torch's call for one sequence."""
    (heads, queries, dim), keys = q.shape, k.shape[1]
    options: dict[str, Any] = {"enable_gqa": heads != len(k)}
    if queries == 1:  # The heads of a group are faster as queries of one head.
        q, k, v, options = q.view(len(k), -1, dim), k[:, -window:], v[:, -window:], {}
    elif queries == keys and not window:
        options["is_causal"] = True
    elif q.is_cuda:
        raise NotImplementedError("it has no fused kernel for this mask")
    else:
        options["attn_mask"] = _mask(queries, keys, window, q.device)
    attend = torch.nn.functional.scaled_dot_product_attention
    inputs = q[None], k[None], v[None]
    return lambda: (
        attend(*inputs, **options).reshape(heads, queries, -1).transpose(0, 1)
    )


def _torch(q: torch.Tensor, *others: Any) -> Call:
    """It gets each sequence's keys dense."""
    batch: Batch = others[-1]
    if q.is_cuda and len(batch.keys) > 1:
        raise NotImplementedError("it takes no ragged batch")
    calls = [_sdpa(q, k, v, batch.window) for q, k, v in _sequences(q, *others)]
    return (lambda: torch.cat([call() for call in calls])) if calls[1:] else calls[0]


def on_cudnn(contender: Contender) -> Contender:
    def pinned(call: Call) -> Any:
        try:
            with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
                return call()
        except RuntimeError as error:
            if "No available kernel" in str(error):
                raise NotImplementedError("it has no kernel for these sizes") from error
            raise

    return lambda *inputs: functools.partial(pinned, contender(*inputs))


def _fa3(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor | None,
    table: torch.Tensor | None,
    batch: Batch,
    *,
    planned: bool = False,
) -> Call:
    """If `planned`, its schedule is made beforehand, as vLLM does for all layers."""
    fa3 = vllm("vllm_flash_attn")
    options: dict[str, Any] = {
        "max_seqlen_q": max(batch.queries),
        "max_seqlen_k": max(batch.keys),
        "cu_seqlens_q": starts_on(q.device, batch.queries),
        "causal": True,
        "window_size": batch.window_size,
    }
    lengths, scale = lengths_on(q.device, batch.keys), q.shape[2] ** -0.5
    if planned:
        if table is None or v is None:
            raise NotImplementedError("it plans for a paged cache of keys and values")
        options["scheduler_metadata"] = fa3.get_scheduler_metadata(
            batch_size=len(lengths),
            num_heads_q=q.shape[1],
            num_heads_kv=k.shape[2],
            headdim=q.shape[2],
            cache_seqlens=lengths,
            qkv_dtype=q.dtype,
            page_size=k.shape[1],
            **options,
        )
    if table is None:
        options["cu_seqlens_k"] = starts_on(q.device, batch.keys)
    else:
        options |= {"block_table": table, "seqused_k": lengths}
    if v is None:  # It takes the rotated parts as q and k.
        options["q_v"], q = q[..., : batch.v_dim], q[..., batch.v_dim :]
        v, k = k[..., : batch.v_dim], k[..., batch.v_dim :]
    attend = fa3.flash_attn_varlen_func
    return lambda: attend(q, k, v, softmax_scale=scale, fa_version=3, **options)


def flashmla(
    q: torch.Tensor, k: torch.Tensor, v: object, table: torch.Tensor, batch: Batch
) -> Call:
    if v is not None:
        raise NotImplementedError("it takes MLA alone")
    mla = vllm("third_party.flashmla.flash_mla_interface")
    lengths, plan = lengths_on(q.device, batch.keys), mla.get_mla_metadata()[0]
    q = q.unflatten(0, [len(lengths), -1])
    attend: Callable[[], Any] = functools.partial(
        mla.flash_mla_with_kvcache, q, k, table, lengths, batch.v_dim, plan, causal=True
    )
    attend()  # The first call makes the plan.
    return lambda: attend()[0].flatten(0, 1)


PEERS: dict[str, Contender] = {
    "torch": _torch,
    "cudnn": on_cudnn(_torch),
    "vllm/fa3": _fa3,
    "vllm/fa3_planned": functools.partial(_fa3, planned=True),
}
