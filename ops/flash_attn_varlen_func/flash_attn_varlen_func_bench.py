import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, attention
from infini.ops.bench.attention import Batch, case, decode, prefill, ragged, starts_on
from infini.ops.bench.models import (
    DEEPSEEK_V3,
    GEMMA3_12B,
    GPT_OSS_20B,
    LLAMA3_1B,
    LLAMA3_8B,
    QWEN3_30B,
)

COMPILES = False
SLACK = 2


def cases(device: str) -> list[Case]:
    if device == "cpu":
        return [
            prefill(LLAMA3_1B, 1, 1024, paged=False),
            prefill(LLAMA3_8B, 3, 200),
            case(LLAMA3_1B, "64 new tokens on 2048", [64], [2048]),
            decode(DEEPSEEK_V3.shard(8), 4, 1024, latent=True),
        ]
    return [
        prefill(LLAMA3_8B, 1, 16384, paged=False),
        prefill(LLAMA3_8B, 16, 1024),
        prefill(QWEN3_30B, 3, 200),
        prefill(GPT_OSS_20B, 2, 6000),
        prefill(GEMMA3_12B, 2, 6000),
        prefill(GEMMA3_12B, 2, 6000, windowed=True),
        prefill(DEEPSEEK_V3.shard(8), 4, 4096, paged=False),
        case(LLAMA3_8B, "64 new tokens on 60000", [64], [60000]),
        case(
            LLAMA3_8B,
            "64 decodes on ~2048, and chunks of 1024 and 896",
            [*[1] * 64, 1024, 896],
            [*ragged(64, 2048), 5120, 896],
        ),
        decode(DEEPSEEK_V3.shard(8), 32, 4096, latent=True),
        decode(DEEPSEEK_V3, 32, 4096, latent=True),
    ]


def _ours(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor | None,
    table: torch.Tensor | None,
    batch: Batch,
) -> Call:
    return functools.partial(
        ops.flash_attn_varlen_func,
        q,
        k,
        attention.values(k, v, batch),
        starts_on(q.device, batch.queries),
        starts_on(q.device, batch.keys),
        block_table=table,
        causal=True,
        window_size=batch.window_size,
    )


reference = attention.reference
bytes_moved = attention.bytes_moved
CONTENDERS = {
    "infiniops": _ours,
    **attention.PEERS,
    "vllm/flashmla": attention.flashmla,
}
