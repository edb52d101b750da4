import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Measure, into, odd

COMPILES = False
SLACK = 4


def _arguments(rows: int, columns: int, dtype: torch.dtype) -> list[object]:
    def codes(count: int, device: str) -> torch.Tensor:
        return torch.randint(-100, 100, [count, 4096], device=device).to(dtype)

    return [
        lambda device, _: codes(rows, device),
        lambda device, _: codes(columns, device).T,
        lambda device, _: torch.rand(rows, 1, device=device) / 100,
        lambda device, _: torch.rand(1, columns, device=device) / 100,
    ]


def _cases(rows: int, columns: int) -> list[Case]:
    return [
        Case(
            f"{rows} x 4096 x {columns}, {str(dtype).removeprefix('torch.')}",
            _arguments(rows, columns, dtype),
            Measure.THROUGHPUT if rows <= 32 else Measure.ARITHMETIC,
            flops=2 * rows * 4096 * columns,
            takes_float32=False,
        )
        for dtype in (torch.int8, torch.float8_e4m3fn)
    ]


def cases(device: str) -> list[Case]:
    batches = (1, 32) if device == "cpu" else (1, 32, 512, 8192)
    usual = [case for rows in batches for case in _cases(rows, 14336)]
    return [*usual, *odd(*_cases(45, 2880))]


def reference(
    a: torch.Tensor, b: torch.Tensor, scale_a: torch.Tensor, scale_b: torch.Tensor
) -> torch.Tensor:
    return a.float() @ b.float() * scale_a * scale_b


def is_right(result: torch.Tensor, a: torch.Tensor, *others: torch.Tensor) -> bool:
    if result.dtype == torch.int32:
        result = result * others[1] * others[2]
    expected = reference(a, *others)
    return bool((result - expected).abs().max() < expected.abs().max() / 128)


def _torch(
    a: torch.Tensor, b: torch.Tensor, scale_a: torch.Tensor, scale_b: torch.Tensor
) -> Call:
    if a.dtype == torch.int8:  # It stops at int32, and applies no scale.
        return functools.partial(torch._int_mm, a, b)
    return functools.partial(
        torch._scaled_mm, a, b, scale_a, scale_b, out_dtype=torch.bfloat16
    )


CONTENDERS = {
    "infiniops": into(
        functools.partial(ops.cutlass_scaled_mm, out_dtype=torch.bfloat16)
    ),
    "torch": _torch,
}
