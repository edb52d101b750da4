import torch

from infini import ops
from infini.ops.bench import Case, Random, allocating, row_cases
from infini.ops.bench.models import WHISPER


def cases(device: str) -> list[Case]:
    def of(approximate: str, note: str) -> list[Case]:
        return row_cases(
            device,
            lambda *shape: [Random(*shape), approximate],
            {WHISPER: [8 * WHISPER.encoder_tokens]},
            lambda model: model.intermediate,
            note,
        )

    return [*of("none", ""), *of("tanh", ", tanh")]


def reference(input: torch.Tensor, approximate: str) -> torch.Tensor:
    return torch.nn.functional.gelu(input, approximate=approximate)


CONTENDERS = {"infiniops": allocating(ops.gelu), "torch": allocating(reference)}
