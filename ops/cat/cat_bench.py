import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, row_cases
from infini.ops.bench.models import DEEPSEEK_V3, PREFILL

_MODEL = DEEPSEEK_V3.shard(8)


def cases(device: str) -> list[Case]:
    def parts(tokens: int, dim: int) -> list[Random]:
        dims = (dim - _MODEL.rope_dim, _MODEL.rope_dim)
        return [Random(tokens, _MODEL.heads, part) for part in dims]

    note = f", the two parts of {_MODEL.heads} heads"
    return row_cases(device, parts, {_MODEL: [32, PREFILL]}, lambda m: m.head_dim, note)


def reference(*tensors: torch.Tensor) -> torch.Tensor:
    return torch.cat(tensors, -1)


CONTENDERS = {
    "infiniops": allocating(lambda *tensors: ops.cat(list(tensors), -1)),
    "torch": allocating(reference),
}
