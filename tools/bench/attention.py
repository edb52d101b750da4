"""What the benchmarks of the attention operators share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .case import Call, Case, Contender, Measure, odd

HEADS, KV_HEADS, SIZE, PAGE = 32, 8, 128, 16


def causal_cases(
    device: str, arguments: Callable[[int, int], Sequence[Any]], note: str = ""
) -> list[Case]:
    """Returns prefills of `arguments(batch, length)`."""

    def case(batch: int, length: int) -> Case:
        return Case(
            f"{batch} x {length}, causal{note}",
            arguments(batch, length),
            Measure.ARITHMETIC,
            flops=2 * batch * HEADS * length**2 * SIZE,
            takes_float32=device == "cpu",
        )

    if device == "cpu":
        return [case(1, 1024), *odd(case(3, 208))]
    return [case(4, 4096), case(1, 16384), *odd(case(3, 208), case(13, 784))]


def page_table(batch: int, length: int) -> Callable[[str, torch.dtype], torch.Tensor]:
    """Makes one whose pages lie anywhere."""
    pages = batch * length // PAGE
    return lambda device, _: torch.randperm(pages, device=device).int().view(batch, -1)


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Takes [batch, length, heads, size], with one query or a causal mask."""
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    causal = q.shape[2] > 1
    if causal and q.is_cuda and q.dtype == torch.float32:
        # No fused float32 kernel takes grouped heads.
        k, v = (x.repeat_interleave(HEADS // KV_HEADS, 1) for x in (k, v))
    elif not causal:  # The heads of a group are faster as queries of one head.
        q = q.view(len(q), KV_HEADS, -1, SIZE)
    out = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
    )
    return out.transpose(1, 2) if causal else out.reshape(len(q), 1, HEADS, SIZE)


def on_cudnn(contender: Contender) -> Contender:
    def pinned(*inputs: Any) -> Call:
        call = contender(*inputs)
        return sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(call)

    return pinned
