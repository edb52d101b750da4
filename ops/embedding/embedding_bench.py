import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, row_cases
from infini.ops.bench.models import LLAMA3_1B, PREFILL


def cases(device: str) -> list[Case]:
    def arguments(tokens: int, d: int) -> list[object]:
        vocab = LLAMA3_1B.vocab  # No row is read twice, which a cache would serve.
        return [
            lambda device, _: torch.randperm(vocab, device=device)[:tokens],
            Random(vocab, d),
        ]

    return row_cases(device, arguments, {LLAMA3_1B: [PREFILL]})


def bytes_moved(input: torch.Tensor, weight: torch.Tensor) -> int:
    return input.nbytes + 2 * len(input) * weight[0].nbytes


reference = torch.nn.functional.embedding
CONTENDERS = {"infiniops": allocating(ops.embedding), "torch": allocating(reference)}
