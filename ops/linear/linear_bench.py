import torch

from infini import ops
from infini.ops.bench import Case, Measure, Random, allocating, into

COMPILES = False
SLACK = 4


def cases(device: str) -> list[Case]:
    sizes = [(1, 14336), (1, 4096), (16, 14336), (8192, 14336)]
    if device == "cpu":
        sizes = [(1, 14336), (8, 14336), (32, 14336), (512, 4096)]
    return [
        Case(
            f"{rows} x 4096 x {columns}",
            [Random(rows, 4096), Random(columns, 4096)],
            Measure.THROUGHPUT if rows <= 16 else Measure.ARITHMETIC,
            flops=2 * rows * 4096 * columns,
        )
        for rows, columns in sizes
    ]


reference = torch.nn.functional.linear
CONTENDERS = {"infiniops": into(ops.linear), "torch": allocating(reference)}
