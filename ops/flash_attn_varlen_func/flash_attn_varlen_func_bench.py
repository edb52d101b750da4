"""The peers get the same sequences as one dense batch."""

import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, attention, into
from infini.ops.bench.attention import HEADS, KV_HEADS, PAGE, SIZE

COMPILES = False
SLACK = 4


def _arguments(paged: bool, batch: int, length: int) -> list[Any]:
    tokens = batch * length
    keys = Random(*((tokens // PAGE, PAGE) if paged else (tokens,)), KV_HEADS, SIZE)
    table = attention.page_table(batch, length) if paged else None
    return [Random(tokens, HEADS, SIZE), keys, keys, table, length]


def cases(device: str) -> list[Case]:
    return [
        *attention.causal_cases(device, functools.partial(_arguments, False)),
        *attention.causal_cases(device, functools.partial(_arguments, True), ", paged"),
    ]


def _torch(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    table: torch.Tensor | None,
    length: int,
) -> Call:
    if table is not None:
        k, v = k[table], v[table]
    dense = [x.view(-1, length, *x.shape[-2:]) for x in (q, k, v)]
    return lambda: attention.attend(*dense).flatten(0, 1)


def reference(*inputs: Any) -> Any:
    return _torch(*inputs)()


def _ours(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    table: torch.Tensor | None,
    length: int,
) -> Call:
    starts = torch.arange(0, len(q) + 1, length, dtype=torch.int32, device=q.device)
    attend = functools.partial(
        ops.flash_attn_varlen_func, block_table=table, causal=True
    )
    return into(attend)(q, k, v, starts, starts)


CONTENDERS = {"infiniops": _ours, "torch": _torch, "cudnn": attention.on_cudnn(_torch)}
