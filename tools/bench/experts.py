"""What the benchmarks of the grouped GEMMs share.

A case's inputs are the tokens, their experts' ids, and then tensors by expert.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from infini import ops

from .case import Batches, Case, Random, sizes_of
from .models import QWEN3_30B, Model
from .routing import chosen_ids

CPU_BATCHES: Batches = {QWEN3_30B.shard(4): [1, 32, 256]}


def weights(experts: int, n: int, k: int) -> Random:
    return Random(experts, n, k, std=k**-0.5)


def gate_up_cases(
    batches: Batches, weights_of: Callable[[int, int, int], Sequence[Any]]
) -> list[Case]:
    """Returns a layer's first GEMM, with `weights_of(experts, N, K)`."""

    def case(model: Model, tokens: int) -> Case:
        k, n = model.hidden, 2 * model.expert_intermediate
        return Case(
            f"{model.name} gate_up, {tokens} x {k} x {n}, {model.top_k} of {model.experts}",
            [
                Random(tokens, k),
                chosen_ids(model, tokens),
                *weights_of(model.experts, n, k),
            ],
            flops=2 * tokens * model.top_k * k * n,
            takes_float32=False,
            sizes=sizes_of(tokens),
        )

    return [case(model, tokens) for model in batches for tokens in batches[model]]


def aligned(ids: torch.Tensor, experts: int) -> tuple[tuple[Any, Any, Any], int]:
    """Returns the outputs of `moe_align_block_size`, and the size of its blocks."""
    block = 16 if ids.numel() <= 32 * experts else 128
    return ops.moe_align_block_size(ids, None, experts, block), block


def sorted_by_expert(ids: torch.Tensor, experts: int) -> tuple[torch.Tensor, ...]:
    """Returns each sorted row's token, where each expert's rows end, and each choice's row."""
    owners, order = ids.flatten().sort(stable=True)
    every = torch.arange(experts, device=ids.device, dtype=ids.dtype)
    ends = torch.searchsorted(owners, every, right=True, out_int32=True)
    rows = order.scatter(0, order, torch.arange(len(order), device=ids.device))
    return order // ids.shape[1], ends, rows.view_as(ids)


def grouped_mm(
    x: torch.Tensor, weight: torch.Tensor, ends: torch.Tensor
) -> torch.Tensor:
    if x.is_cpu:  # Here a loop is faster, since it skips the experts with no token.
        groups = zip(x.tensor_split(ends[:-1].tolist()), weight, strict=True)
        return torch.cat([rows @ matrix.T for rows, matrix in groups if len(rows)])
    if x.dtype != torch.bfloat16:
        raise NotImplementedError("its grouped GEMM takes bfloat16 alone")
    return torch._grouped_mm(x, weight.mT, ends)


def by_expert(
    input: torch.Tensor,
    ids: torch.Tensor,
    apply: Callable[[torch.Tensor, int], torch.Tensor],
) -> torch.Tensor:
    """Returns `apply(token, expert)` for each choice, as `[T, k, N]`."""
    tokens, ends, rows = sorted_by_expert(ids, int(ids.max()) + 1)
    groups = enumerate(input[tokens].tensor_split(ends[:-1].tolist()))
    return torch.cat([apply(x, expert) for expert, x in groups if len(x)])[rows]


def weight_bytes(ids: torch.Tensor, *tensors: torch.Tensor) -> int:
    """Counts only the experts that have a token."""
    return len(ids.unique()) * sum(tensor[0].nbytes for tensor in tensors)


def bytes_moved(input: torch.Tensor, ids: torch.Tensor, *tensors: torch.Tensor) -> int:
    out = ids.numel() * tensors[0].shape[1] * input.itemsize
    return input.nbytes + out + weight_bytes(ids, *tensors)
