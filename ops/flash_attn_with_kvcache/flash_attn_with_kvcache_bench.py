"""Paged decode. torch gets the same keys as one dense batch."""

import functools
from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, attention, into, odd
from infini.ops.bench.attention import HEADS, KV_HEADS, PAGE, SIZE

COMPILES = False
SLACK = 4


def cases(device: str) -> list[Case]:
    def case(batch: int, length: int) -> Case:
        return Case(
            f"{batch} x {length}, paged",
            [
                Random(batch, 1, HEADS, SIZE),
                *[Random(batch * length // PAGE, PAGE, KV_HEADS, SIZE)] * 2,
                attention.page_table(batch, length),
            ],
            takes_float32=device == "cpu",
        )

    sizes = [(1, 16384), (16, 1024)] if device == "cpu" else [(1, 32768), (64, 4096)]
    return [*(case(*size) for size in sizes), *odd(case(13, 784))]


def _torch(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, table: torch.Tensor
) -> Call:
    return functools.partial(
        attention.attend, q, k[table].flatten(1, 2), v[table].flatten(1, 2)
    )


def reference(*inputs: torch.Tensor) -> Any:
    return _torch(*inputs)()


def _ours(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, table: torch.Tensor
) -> Call:
    lengths = table.new_full([len(q)], table.shape[1] * PAGE)
    attend = functools.partial(
        ops.flash_attn_with_kvcache, cache_seqlens=lengths, block_table=table
    )
    return into(attend)(q, k, v)


def _flashinfer(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, table: torch.Tensor
) -> Call:
    from flashinfer import BatchDecodeWithPagedKVCacheWrapper

    workspace = torch.zeros(2**27, dtype=torch.uint8, device=q.device)
    wrapper = BatchDecodeWithPagedKVCacheWrapper(workspace, use_tensor_cores=True)
    starts = torch.arange(len(q) + 1, dtype=torch.int32) * table.shape[1]
    last = torch.full([len(q)], PAGE, dtype=torch.int32)
    sizes = (HEADS, KV_HEADS, SIZE, PAGE)
    wrapper.plan(starts, table.flatten(), last, *sizes, q_data_type=q.dtype)
    return lambda: wrapper.run(q[:, 0], (k, v))[:, None]


CONTENDERS = {"infiniops": _ours, "torch": _torch, "flashinfer": _flashinfer}
