import functools
from typing import Any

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
from infini.ops.bench.attention import Inputs, Layout, decode
from infini.ops.bench.models import DEEPSEEK_V3, DEEPSEEK_V32

COMPILES = False
SLACK = 2


def cases(device: str) -> list[Case]:
    shard = DEEPSEEK_V3.shard(8)
    if device == "cpu":
        return [decode(shard, 4, 1024, Layout.LATENT)]
    return [
        decode(shard, 32, 4096, Layout.LATENT),
        decode(DEEPSEEK_V3, 32, 4096, Layout.LATENT),
        decode(shard, 32, 4096, Layout.LATENT, tokens=2),
        decode(shard, 32, 4096, Layout.LATENT, float8=True),
        decode(DEEPSEEK_V32, 64, 8192, Layout.SPARSE),
    ]


@attention.contender
def _ours(inputs: Inputs) -> Call:
    q, batch = inputs.by_sequence(), inputs.batch
    options: dict[str, Any]
    if batch.layout == Layout.SPARSE:
        indices = inputs.table.view(*q.shape[:2], -1)
        options = {"indices": indices, "is_fp8_kvcache": True}
    else:
        options = {
            "block_table": inputs.table,
            "cache_seqlens": inputs.lengths(batch.keys),
            "descale_q": inputs.descale(),
            "descale_k": inputs.descale(),
            "causal": True,
        }
    attend = functools.partial(
        ops.flash_mla_with_kvcache, q, inputs.k, head_dim_v=batch.v_dim, **options
    )
    return lambda: attend()[0].flatten(0, 1)


reference = attention_reference.reference
bytes_moved = attention.bytes_moved
CONTENDERS = {
    "infiniops": _ours,
    **attention_torch.PEERS,
    **attention_vllm.PEERS,
    **attention_flashinfer.PEERS,
    "vllm/flashmla": attention_vllm.flashmla,
}
