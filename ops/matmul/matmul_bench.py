import torch

from infini import ops
from infini.ops.bench import Case, Measure, Random, into

COMPILES = False
SLACK = 4


def cases(device: str) -> list[Case]:
    side = 1024 if device == "cpu" else 4096
    return [
        Case(
            f"{batch} x {rows} x {depth} x {columns}".removeprefix("1 x "),
            [Random(batch, rows, depth), Random(batch, depth, columns)],
            Measure.THROUGHPUT if rows == 1 else Measure.ARITHMETIC,
            flops=2 * batch * rows * depth * columns,
        )
        for batch, rows, depth, columns in [
            (1, 1, 4096, 14336),
            (1, side, side, side),
            (side // 16, 128, 64, 128),
        ]
    ]


reference = torch.matmul
CONTENDERS = {"infiniops": into(ops.matmul), "torch": into(torch.matmul)}
