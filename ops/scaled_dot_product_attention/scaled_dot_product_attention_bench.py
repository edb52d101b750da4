import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, allocating, attention
from infini.ops.bench.attention import HEADS, KV_HEADS, SIZE

COMPILES = False
SLACK = 4


def cases(device: str) -> list[Case]:
    return attention.causal_cases(
        device,
        lambda batch, length: [
            Random(batch, length, heads, SIZE) for heads in (HEADS, KV_HEADS, KV_HEADS)
        ],
    )


def _ours(*inputs: torch.Tensor) -> Call:
    result = torch.zeros_like(inputs[0])
    q, k, v, out = (x.transpose(1, 2) for x in (*inputs, result))

    def call() -> torch.Tensor:
        ops.scaled_dot_product_attention(
            q, k, v, is_causal=True, enable_gqa=True, out=out
        )
        return result

    return call


reference = attention.attend
CONTENDERS = {
    "infiniops": _ours,
    "torch": allocating(reference),
    "cudnn": attention.on_cudnn(allocating(reference)),
}
