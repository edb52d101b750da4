import torch

from infini import ops
from infini.ops.bench import Call, Case, attention
from infini.ops.bench.attention import PAGE, Batch, decode, lengths_on, starts_on
from infini.ops.bench.models import (
    GEMMA3_12B,
    GPT_OSS_20B,
    LLAMA3_1B,
    LLAMA3_8B,
    LLAMA3_70B,
    QWEN3_30B,
)

COMPILES = False
SLACK = 2


def cases(device: str) -> list[Case]:
    if device == "cpu":
        return [
            decode(LLAMA3_8B, 1, 8192),
            decode(LLAMA3_1B, 16, 1024),
            decode(LLAMA3_1B, 4, 1024, tokens=4),
        ]
    return [
        decode(LLAMA3_8B, 1, 32768),
        decode(LLAMA3_8B, 13, 800),
        decode(LLAMA3_8B, 64, 4096),
        decode(QWEN3_30B, 256, 1024),
        decode(GPT_OSS_20B, 64, 4096),
        decode(GPT_OSS_20B, 64, 4096, windowed=True),
        decode(GEMMA3_12B, 32, 4096),
        decode(LLAMA3_70B, 32, 4096, tokens=4),
        decode(LLAMA3_70B, 32, 4096, tokens=8),
    ]


def _ours(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    table: torch.Tensor,
    batch: Batch,
) -> Call:
    lengths = lengths_on(q.device, batch.keys)
    inputs = q.unflatten(0, [len(lengths), -1]), k, v
    return lambda: ops.flash_attn_with_kvcache(
        *inputs,
        cache_seqlens=lengths,
        block_table=table,
        causal=True,
        window_size=batch.window_size,
    ).flatten(0, 1)


def _flashinfer(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    table: torch.Tensor,
    batch: Batch,
) -> Call:
    if max(batch.queries) > 1:
        raise NotImplementedError("this kernel takes one query")
    from flashinfer import BatchDecodeWithPagedKVCacheWrapper

    workspace = torch.zeros(2**27, dtype=torch.uint8, device=q.device)
    wrapper = BatchDecodeWithPagedKVCacheWrapper(workspace, use_tensor_cores=True)
    counts, host = [-(-keys // PAGE) for keys in batch.keys], torch.device("cpu")
    wrapper.plan(
        starts_on(host, counts),
        torch.cat([pages[:count] for pages, count in zip(table, counts, strict=True)]),
        lengths_on(host, [(keys - 1) % PAGE + 1 for keys in batch.keys]),
        *(q.shape[1], k.shape[2], q.shape[2], PAGE),
        window_left=batch.window_size[0],
        q_data_type=q.dtype,
    )
    return lambda: wrapper.run(q, (k, v))


reference = attention.reference
bytes_moved = attention.bytes_moved
CONTENDERS = {
    "infiniops": _ours,
    **attention.PEERS,
    "flashinfer": _flashinfer,
}
