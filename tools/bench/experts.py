"""What the benchmarks of a mixture of experts share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from infini import ops

from .case import Call, Case, Measure, odd

Maker = Callable[[str, torch.dtype], torch.Tensor]


def bias(experts: int) -> Maker:
    return lambda device, _: torch.rand(experts, device=device) / 10


def chosen_ids(tokens: int, experts: int, k: int) -> Maker:
    def make(device: str, _: torch.dtype) -> torch.Tensor:
        scores = torch.rand(tokens, experts, generator=torch.Generator().manual_seed(0))
        return scores.topk(k).indices.to(device, torch.int32)

    return make


def routing_cases(
    device: str,
    arguments: Callable[[int, int, int], Sequence[Any]],
    models: Sequence[tuple[int, int]] = ((8, 2), (256, 8)),
) -> list[Case]:
    """Returns the cases of `arguments(tokens, experts, k)`."""

    def case(tokens: int, experts: int, k: int) -> Case:
        label = f"{tokens} x {k} of {experts}"
        return Case(label, arguments(tokens, experts, k), Measure.LATENCY)

    batches = (1, 512) if device == "cpu" else (1, 64, 8192)
    return [
        *(case(tokens, *model) for model in models for tokens in batches),
        *odd(case(333, 160, 6)),
    ]


def agrees(reference: Callable[..., Any], result: Any, *inputs: Any) -> bool:
    """Compares weights alone, since torch breaks ties as it likes."""
    is_close = torch.isclose(result[0], reference(*inputs)[0], rtol=1e-4)
    return bool(is_close.all(1).float().mean() > 0.99)


def product_cases(
    device: str, weights: Callable[[int, int, int], Sequence[Any]]
) -> list[Case]:
    """Returns a layer's first product. The inputs are the tokens, ids and weights."""
    models = [(8, 2, 4096, 28672), (128, 8, 2048, 1536)]  # Mixtral and Qwen3.
    batches: Sequence[int] = (1, 16, 64, 2048)
    if device == "cpu":
        models, batches = [(32, 4, 2048, 1536)], (1, 16, 512)

    def rows(tokens: int, depth: int) -> Maker:
        return lambda device, dtype: torch.randn(tokens, depth).to(device, dtype)

    def case(tokens: int, experts: int, k: int, depth: int, columns: int) -> Case:
        return Case(
            f"{tokens} x {k} of {experts} x {depth} x {columns}",
            [
                rows(tokens, depth),
                chosen_ids(tokens, experts, k),
                *weights(experts, columns, depth),
            ],
            Measure.THROUGHPUT if tokens <= 64 else Measure.ARITHMETIC,
            flops=2 * tokens * k * depth * columns,
            takes_float32=False,
        )

    return [
        *(case(tokens, *model) for model in models for tokens in batches),
        *odd(case(45, 20, 3, 1408, 2888)),
    ]


def aligned(ids: torch.Tensor, experts: int) -> tuple[Any, ...]:
    """Returns a product's arguments from `sorted_token_ids` to `block_size_m`."""
    block = 16 if ids.numel() <= 32 * experts else 128
    return *ops.moe_align_block_size(ids, None, experts, block), ids.shape[1], block


def moe_gemm(input: torch.Tensor, ids: torch.Tensor, weight: torch.Tensor) -> Call:
    call = functools.partial(
        ops.moe_gemm, input, weight, None, *aligned(ids, len(weight))
    )
    return functools.partial(call, call())


def expert_product(
    input: torch.Tensor, ids: torch.Tensor, weight_of: Callable[[int], torch.Tensor]
) -> torch.Tensor:
    parts = {
        expert: input[(ids == expert).nonzero()[:, 0]] @ weight_of(expert).T
        for expert in ids.unique().tolist()
    }
    out = input.new_empty(*ids.shape, next(iter(parts.values())).shape[1])
    for expert, part in parts.items():
        out[ids == expert] = part
    return out


def bytes_moved(input: torch.Tensor, ids: torch.Tensor, *weights: torch.Tensor) -> int:
    """Counts only the weights of the experts that have a token."""
    out = ids.numel() * weights[0].shape[1] * input.itemsize
    return input.nbytes + out + len(ids.unique()) * sum(w[0].nbytes for w in weights)
