from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, Random, allocating, vllm
from infini.ops.bench.models import DEEPSEEK_V32, LLAMA3_8B, QWEN3_30B, Model

FAMILY = Family.SAMPLING
COMPILES = False


def _case(model: Model, rows: int, width: int, k: int) -> Case:
    label = f"{model.name}, {rows} x {width}, k {k}"
    return Case(label, [Random(rows, width), k, -1, True, True])


def _sparse_attention(rows: int, keys: int) -> Case:
    """The keys that it takes of a long context, in any order."""
    k, scores = DEEPSEEK_V32.chosen_keys, Random(rows, keys, dtype=torch.float32)
    label = f"{DEEPSEEK_V32.name}, {rows} x {keys}, k {k}, unsorted, float32"
    return Case(label, [scores, k, -1, True, False])


def cases(device: str) -> list[Case]:
    many = 16 if device == "cpu" else 256
    return [
        _case(LLAMA3_8B, 1, LLAMA3_8B.vocab, 50),
        _case(QWEN3_30B, many, QWEN3_30B.vocab, 20),
        _case(DEEPSEEK_V32, many, 131072, DEEPSEEK_V32.chosen_keys),
        _case(QWEN3_30B, 512, QWEN3_30B.experts, QWEN3_30B.top_k),
        *(_sparse_attention(rows, 131072) for rows in (1, many)),
    ]


def is_right(
    result: Any, input: torch.Tensor, k: int, dim: int, largest: bool, sorted: bool
) -> bool:
    """Peers may take any of the elements that tie, and vLLM gives no values."""
    *values, indices = result
    top = input.gather(1, indices.long())
    ranked = top if sorted else top.sort(descending=True).values
    return torch.equal(ranked, input.topk(k).values) and all(
        torch.equal(given, top) for given in values
    )


def _vllm(input: torch.Tensor, k: int, dim: int, largest: bool, sorted: bool) -> Call:
    """The kernel that its sparse attention chooses on Hopper."""
    if sorted:
        raise NotImplementedError("it does not sort")
    vllm()  # Registers the kernels.
    rows, width = input.shape
    kernel = (
        torch.ops._C.cooperative_topk if rows <= 32 else torch.ops._C.persistent_topk
    )
    lengths = input.new_full([rows, 1], width, dtype=torch.int32)
    workspace = input.new_zeros(2**20, dtype=torch.uint8)

    def call() -> tuple[torch.Tensor]:
        indices = lengths.new_empty(rows, k)
        kernel(input, lengths, indices, workspace, k, width)
        return (indices,)

    return call


def _flashinfer(
    input: torch.Tensor, k: int, dim: int, largest: bool, sorted: bool
) -> Call:
    from flashinfer import top_k

    return lambda: top_k(input, k, sorted=sorted)


reference = torch.topk
CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.topk),
    "torch": allocating(torch.topk),
    "vllm": _vllm,
    "flashinfer": _flashinfer,
}
