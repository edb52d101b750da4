import torch

from infini import ops
from infini.ops.bench import Case, Measure, Random, into, odd

COMPILES = False
SLACK = 4


def _case(batch: int, rows: int, depth: int, columns: int) -> Case:
    return Case(
        f"{batch} x {rows} x {depth} x {columns}".removeprefix("1 x "),
        [Random(batch, rows, depth), Random(batch, depth, columns)],
        Measure.THROUGHPUT if rows == 1 else Measure.ARITHMETIC,
        flops=2 * batch * rows * depth * columns,
    )


def cases(device: str) -> list[Case]:
    side = 1024 if device == "cpu" else 4096
    return [
        _case(1, 1, 4096, 14336),
        _case(1, side, side, side),
        _case(side // 16, 128, 64, 128),
        *odd(_case(1, 333, 1001, 777), _case(96, 77, 80, 77)),
    ]


reference = torch.matmul
CONTENDERS = {"infiniops": into(ops.matmul), "torch": into(torch.matmul)}
