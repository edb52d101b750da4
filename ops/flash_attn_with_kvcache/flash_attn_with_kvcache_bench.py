import functools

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
from infini.ops.bench.attention import Inputs, decode
from infini.ops.bench.models import (
    GEMMA3_12B,
    GPT_OSS_20B,
    LLAMA2_7B,
    LLAMA3_1B,
    LLAMA3_8B,
    LLAMA3_70B,
    QWEN3_30B,
    QWEN3_235B,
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
        decode(LLAMA2_7B, 16, 2048),
        decode(QWEN3_30B, 256, 1024),
        decode(QWEN3_235B, 64, 4096),
        decode(GPT_OSS_20B, 64, 4096),
        decode(GPT_OSS_20B, 64, 4096, windowed=True),
        decode(GPT_OSS_20B, 64, 4096, sinks=True),
        decode(GEMMA3_12B, 32, 4096),
        decode(LLAMA3_70B, 32, 4096, tokens=4),
        decode(LLAMA3_70B, 32, 4096, tokens=8),
        decode(LLAMA3_1B, 64, 4096, float8=True),
        decode(LLAMA3_8B, 64, 4096, float8=True),
        decode(GEMMA3_12B, 32, 4096, float8=True),
        decode(LLAMA3_70B, 32, 4096, tokens=4, float8=True),
    ]


@attention.contender
def _ours(inputs: Inputs) -> Call:
    attend = functools.partial(
        ops.flash_attn_with_kvcache,
        *(inputs.by_sequence(), inputs.k, inputs.v),
        cache_seqlens=inputs.lengths(inputs.batch.keys),
        block_table=inputs.table,
        **inputs.flash_options(),
    )
    return lambda: attend().flatten(0, 1)


reference = attention_reference.reference
bytes_moved = attention.bytes_moved
CONTENDERS = {
    "infiniops": _ours,
    **attention_torch.PEERS,
    **attention_vllm.PEERS,
    **attention_flashinfer.PEERS,
}
