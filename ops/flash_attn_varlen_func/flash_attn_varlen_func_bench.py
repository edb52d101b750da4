import functools

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    attention,
    attention_flashinfer,
    attention_reference,
    attention_torch,
    attention_vllm,
)
from infini.ops.bench.attention import Inputs, Layout, case, decode, prefill, ragged
from infini.ops.bench.models import (
    DEEPSEEK_V3,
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
            prefill(LLAMA3_1B, 1, 1024, Layout.PACKED),
            prefill(LLAMA3_8B, 3, 200),
            case(LLAMA3_1B, "64 new tokens on 2048", [64], [2048]),
        ]
    return [
        prefill(LLAMA3_8B, 1, 16384, Layout.PACKED),
        prefill(LLAMA3_8B, 16, 1024),
        prefill(LLAMA3_8B, 4, 2048, Layout.JOINED),
        prefill(LLAMA3_8B, 4, 2048, Layout.JOINED, float8=True),
        prefill(LLAMA3_8B, 1, 2048, padded=True),
        prefill(LLAMA3_70B.shard(8), 1, 8192),
        prefill(QWEN3_30B, 3, 200),
        prefill(GPT_OSS_20B, 2, 6000),
        prefill(GPT_OSS_20B, 2, 6000, windowed=True, sinks=True),
        prefill(GEMMA3_12B, 2, 6000),
        prefill(GEMMA3_12B, 2, 6000, windowed=True),
        prefill(DEEPSEEK_V3.shard(8), 4, 4096, Layout.PACKED),
        case(LLAMA3_8B, "64 new tokens on 60000", [64], [60000]),
        case(
            LLAMA3_8B,
            "64 decodes on ~2048, and chunks of 1024 and 896",
            [*[1] * 64, 1024, 896],
            [*ragged(64, 2048), 5120, 896],
        ),
        decode(LLAMA3_8B, 64, 4096, Layout.JOINED),
    ]


@attention.contender
def _ours(inputs: Inputs) -> Call:
    batch, options = inputs.batch, inputs.flash_options()
    queries, keys = (
        [*own, *[0] * batch.padding] for own in (batch.queries, batch.keys)
    )
    if batch.layout == Layout.PACKED:
        options["cu_seqlens_k"] = inputs.starts(keys)
    else:
        table = torch.nn.functional.pad(inputs.table, [0, 0, 0, batch.padding])
        options |= {"block_table": table, "seqused_k": inputs.lengths(keys)}
    return functools.partial(
        ops.flash_attn_varlen_func,
        *(inputs.q, inputs.k, inputs.v),
        cu_seqlens_q=inputs.starts(queries),
        **options,
    )


reference = attention_reference.reference
bytes_moved = attention.bytes_moved
CONTENDERS = {
    "infiniops": _ours,
    **attention_torch.PEERS,
    **attention_vllm.PEERS,
    **attention_flashinfer.PEERS,
}
