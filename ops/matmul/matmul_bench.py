import torch

from infini import ops
from infini.ops.bench import Case, Family, Random, allocating, gemms
from infini.ops.bench.models import DEEPSEEK_V3, LLAMA3_1B, LLAMA3_8B, Model

COMPILES = False
SLACK = 2


def _absorption(model: Model, m: int) -> Case:
    """Returns MLA's product of each head's queries with its keys' up-projection."""
    heads, k, n = model.heads, model.head_dim - model.rope_dim, model.kv_lora_rank
    return Case(
        f"{model.name} MLA, {heads} heads of {m} x {k} x {n}",
        [Random(heads, m, k), Random(heads, k, n)],
        flops=2 * heads * m * k * n,
        family=Family.GEMM,
    )


def cases(device: str) -> list[Case]:
    layers = (
        {(LLAMA3_1B, "o"): [1, 512]}
        if device == "cpu"
        else {(LLAMA3_8B, "o"): [1, 4096]}
    )
    return [
        *gemms.cases(layers, lambda m, k, n: [Random(m, k), Random(k, n)]),
        _absorption(DEEPSEEK_V3, 32),
    ]


reference = torch.matmul
CONTENDERS = {"infiniops": allocating(ops.matmul), "torch": allocating(reference)}
