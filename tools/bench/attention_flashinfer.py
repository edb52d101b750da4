"""FlashInfer's wrappers, as a peer in the cases of `attention`. Planning is not timed."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from .attention import DESCALE, Inputs, Layout, contender, lengths_on, starts_on
from .contenders import Call, Contender

_HOST = torch.device("cpu")
# Its FlashAttention-2 kernel packs a group's heads and splits the keys, which suits
# this many queries or fewer. Its Hopper kernel does neither.
_FEW_QUERIES = 64


def _workspace(inputs: Inputs) -> torch.Tensor:
    return torch.zeros(2**27, dtype=torch.uint8, device=inputs.q.device)


def _pages(inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns where each sequence's pages start in a list of all, and that list."""
    counts = [-(-keys // inputs.k.shape[1]) for keys in inputs.batch.keys]
    used = [pages[:n] for pages, n in zip(inputs.table, counts, strict=True)]
    return starts_on(_HOST, counts), torch.cat(used)


def _packed(inputs: Inputs) -> Call:
    from flashinfer import BatchPrefillWithRaggedKVCacheWrapper

    q, k, batch = inputs.q, inputs.k, inputs.batch
    wrapper = BatchPrefillWithRaggedKVCacheWrapper(_workspace(inputs))
    wrapper.plan(
        starts_on(_HOST, batch.queries),
        starts_on(_HOST, batch.keys),
        *(q.shape[1], k.shape[1], q.shape[2], batch.v_dim),
        causal=True,
        window_left=batch.window_size[0],
        q_data_type=q.dtype,
    )
    return functools.partial(wrapper.run, q, k, inputs.v)


def _paged_writer(inputs: Inputs) -> Callable[..., object]:
    """Over a float8 cache it gets the same queries in bfloat16, as vLLM gives them."""
    import flashinfer

    q, k, batch = inputs.q, inputs.k, inputs.batch
    scales: dict[str, float] = {}
    if inputs.is_float8:
        q, scales = (
            q.bfloat16(),
            dict.fromkeys(["q_scale", "k_scale", "v_scale"], DESCALE),
        )
    page, longest = k.shape[1], max(batch.queries)
    last_lengths = lengths_on(_HOST, [(keys - 1) % page + 1 for keys in batch.keys])
    sizes = *_pages(inputs), last_lengths, q.shape[1], k.shape[2], q.shape[2], page
    options: dict[str, Any] = {
        "window_left": batch.window_size[0],
        "q_data_type": q.dtype,
        "kv_data_type": k.dtype,
    }
    if longest == 1:
        wrapper = flashinfer.BatchDecodeWithPagedKVCacheWrapper(
            _workspace(inputs), use_tensor_cores=True
        )
        wrapper.plan(*sizes, **options)
    else:
        wrapper = flashinfer.BatchPrefillWithPagedKVCacheWrapper(
            _workspace(inputs), backend="fa2" if longest <= _FEW_QUERIES else "auto"
        )
        wrapper.plan(starts_on(_HOST, batch.queries), *sizes, causal=True, **options)
    return functools.partial(wrapper.run, q, (k, inputs.v), **scales)


def _paged(inputs: Inputs) -> Call:
    """The decodes that lead a batch get a wrapper of their own, as in vLLM."""
    q, batch = inputs.q, inputs.batch
    decodes = next((i for i, n in enumerate(batch.queries) if n > 1), len(q))
    writers = []
    for part in (slice(decodes), slice(decodes, None)):  # Of sequences and of tokens.
        if queries := batch.queries[part]:
            own = dataclasses.replace(batch, queries=queries, keys=batch.keys[part])
            some = dataclasses.replace(
                inputs, q=q[part], table=inputs.table[part], batch=own
            )
            writers.append((part, _paged_writer(some)))

    def call() -> torch.Tensor:
        # Given no output, its prefill would fill one with zeros first.
        out = torch.empty_like(q, dtype=torch.bfloat16 if inputs.is_float8 else None)
        for part, write in writers:
            write(out=out[part])
        return out

    return call


def _latent(inputs: Inputs) -> Call:
    from flashinfer.mla import BatchMLAPagedAttentionWrapper

    q, cache, batch = inputs.q, inputs.k[:, :, 0], inputs.batch
    sizes = [batch.v_dim, q.shape[2] - batch.v_dim]
    wrapper = BatchMLAPagedAttentionWrapper(_workspace(inputs))
    wrapper.plan(
        starts_on(_HOST, batch.queries),
        *_pages(inputs),
        lengths_on(_HOST, batch.keys),
        q.shape[1],
        *sizes,
        page_size=cache.shape[1],
        causal=max(batch.queries) > 1,
        sm_scale=q.shape[2] ** -0.5,
        q_data_type=q.dtype,
        kv_data_type=q.dtype,
    )
    parts = *torch.split(q, sizes, -1), *torch.split(cache, sizes, -1)
    return functools.partial(wrapper.run, *parts)


@contender
def _flashinfer(inputs: Inputs) -> Call:
    layout = inputs.batch.layout
    if inputs.sinks is not None:
        raise NotImplementedError("these wrappers take sinks on Blackwell alone")
    if layout in (Layout.PAGED, Layout.JOINED):
        return _paged(inputs)
    if inputs.k.itemsize == 1:
        raise NotImplementedError("this wrapper takes no float8 cache")
    return _packed(inputs) if layout == Layout.PACKED else _latent(inputs)


PEERS: dict[str, Contender] = {"flashinfer": _flashinfer}
