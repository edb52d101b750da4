import torch

from infini import ops
from infini.ops.bench import Call, Case, Random, into, row_cases


def cases(device: str) -> list[Case]:
    def arguments(rows: int, d: int) -> list[object]:
        table = max(2 * rows, 4096)  # No row is read twice, which a cache would serve.
        return [
            lambda device, _: torch.randperm(table, device=device)[:rows],
            Random(table, d),
        ]

    return row_cases(device, arguments, [4096, 768])


def bytes_moved(input: torch.Tensor, weight: torch.Tensor) -> int:
    return input.nbytes + 2 * len(input) * weight[0].nbytes


def _torch(input: torch.Tensor, weight: torch.Tensor) -> Call:
    return into(torch.index_select)(weight, 0, input)


reference = torch.nn.functional.embedding
CONTENDERS = {"infiniops": into(ops.embedding), "torch": _torch}
