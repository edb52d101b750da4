import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Measure, Random, into, row_cases


def cases(device: str) -> list[Case]:
    return [
        *row_cases(
            device, lambda rows, d: [Random(rows, d), -1], [4096, 128, 32768, 131072]
        ),
        Case("1 x 131072", [Random(1, 131072), -1], Measure.LATENCY),
    ]


def _liger(input: torch.Tensor, dim: int) -> Call:
    from liger_kernel.ops.softmax import _softmax_forward

    return lambda: _softmax_forward(input)[0]


reference = torch.softmax
CONTENDERS: dict[str, Contender] = {
    "infiniops": into(ops.softmax),
    "torch": into(torch.softmax),
    "liger": _liger,
}
