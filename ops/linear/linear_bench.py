import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, gemms
from infini.ops.bench.models import (
    GPT_OSS_20B,
    LLAMA3_1B,
    LLAMA3_8B,
    LLAMA3_70B,
    PREFILL,
    QWEN3_30B,
)

COMPILES = False
SLACK = 2

_ON_GPU: gemms.Layers = {
    (LLAMA3_8B, "o"): [1],
    (LLAMA3_8B, "gate_up"): [1, 8, 32, PREFILL],
    (LLAMA3_8B, "down"): [4, 128],
    (LLAMA3_70B.shard(8), "qkv"): [16],
    (QWEN3_30B, "lm_head"): [1],
    (GPT_OSS_20B, "qkv"): [3, 333],
}
_ON_CPU: gemms.Layers = {
    (LLAMA3_1B, "gate_up"): [1, 8],
    (LLAMA3_1B, "down"): [32],
    (LLAMA3_1B, "qkv"): [45, 512],
}


def cases(device: str) -> list[Case]:
    layers = _ON_CPU if device == "cpu" else _ON_GPU
    return gemms.cases(layers, lambda m, k, n: [Random(m, k), Random(n, k)])


reference = torch.nn.functional.linear
CONTENDERS = {"infiniops": allocating(ops.linear), "torch": allocating(reference)}
