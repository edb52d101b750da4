import torch

from infini import ops
from infini.ops.bench import Case, Measure, Random, allocating, into, odd

COMPILES = False
SLACK = 4


def _case(rows: int, depth: int, columns: int) -> Case:
    return Case(
        f"{rows} x {depth} x {columns}",
        [Random(rows, depth), Random(columns, depth)],
        Measure.THROUGHPUT if rows <= 16 else Measure.ARITHMETIC,
        flops=2 * rows * depth * columns,
    )


def cases(device: str) -> list[Case]:
    sizes = [(1, 14336), (1, 4096), (16, 14336), (8192, 14336)]
    if device == "cpu":
        sizes = [(1, 14336), (8, 14336), (32, 14336), (512, 4096)]
    return [
        *(_case(rows, 4096, columns) for rows, columns in sizes),
        *odd(_case(3, 2881, 5761), _case(45, 3584, 4608), _case(333, 1001, 2881)),
    ]


reference = torch.nn.functional.linear
CONTENDERS = {"infiniops": into(ops.linear), "torch": allocating(reference)}
