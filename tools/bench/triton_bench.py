"""One Triton function, launched by ops.TritonKernel and by Triton itself."""

from typing import Any

import torch

from infini import ops
from infini.ops.bench import Call, Case, Family, Random

FAMILY = Family.HOST

_BLOCK = 1024


def cases(device: str) -> list[Case]:
    if device == "cpu":
        return []
    tiny = [Random(16)] * 2
    return [
        Case("a vector add, through TritonKernel", [*tiny, False]),
        Case("the same as add's implementation 10", [*tiny, True]),
    ]


def reference(a: torch.Tensor, b: torch.Tensor, _: bool) -> torch.Tensor:
    return a + b


def _function() -> Any:
    import triton
    import triton.language as tl

    @triton.jit
    def vector_add(
        a: tl.tensor,
        b: tl.tensor,
        out: tl.tensor,
        n: tl.tensor,
        BLOCK: tl.constexpr = _BLOCK,
    ) -> None:
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(a + i, i < n) + tl.load(b + i, i < n), i < n)

    return vector_add


def _ours(a: torch.Tensor, b: torch.Tensor, as_operator: bool) -> Call:
    out, n = torch.zeros_like(a), len(a)
    if as_operator:
        return lambda: ops.add(a, b, out, implementation_index=10)
    kernel: Any = ops.TritonKernel(_function())
    return lambda: (kernel((n, "BLOCK"), a, b, out, n), out)[1]


def _triton(a: torch.Tensor, b: torch.Tensor, _: bool) -> Call:
    out, n = torch.zeros_like(a), len(a)
    function, grid = _function(), (-(-n // _BLOCK),)
    return lambda: (function[grid](a, b, out, n), out)[1]


CONTENDERS = {"infiniops": _ours, "triton": _triton}
