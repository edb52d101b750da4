import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Measure, Random, row_cases


def cases(device: str) -> list[Case]:
    tiny = Case("8, per call", [Random(8)] * 2, Measure.CALL)
    token, many, *odd = row_cases(device, lambda rows, d: [Random(rows, d)] * 2)
    if device == "cpu":
        return [tiny, token, many, *odd]
    square = Random(16384, 16384)
    return [
        tiny,
        token,
        Case("16384 x 16384", [square, square]),
        Case("16384 x 16384, row broadcast", [square, Random(16384)]),
        Case("2097152 x 128, row broadcast", [Random(2**21, 128), Random(128)]),
        Case(
            "16384 x 16384, transposed", [square, Random(16384, 16384, transposed=True)]
        ),
        *odd,
    ]


def reference(input: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    return input + other


def _infiniops(input: torch.Tensor, other: torch.Tensor) -> Call:
    out = torch.empty_like(input)
    return lambda: ops.add(input, other, out)


def _torch(input: torch.Tensor, other: torch.Tensor) -> Call:
    out = torch.empty_like(input)
    return lambda: torch.add(input, other, out=out)


CONTENDERS: dict[str, Contender] = {"infiniops": _infiniops, "torch": _torch}
