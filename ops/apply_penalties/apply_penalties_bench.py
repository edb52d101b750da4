from typing import Any

import torch

from infini import ops
from infini.ops.bench import (
    Call,
    Case,
    Contender,
    Family,
    Random,
    allocating,
    in_place,
    sampling,
    vllm,
)

FAMILY = Family.SAMPLING
IN_PLACE = True

_PROMPT, _OUTPUT = 2048, 512
# Over many calls, a stronger repetition penalty would make the logits subnormal.
_PENALTIES = 0.5, 0.25, 1.0001


def cases(device: str) -> list[Case]:
    def arguments(rows: int, vocab: int) -> list[Any]:
        def tokens(length: int) -> torch.Tensor:
            return torch.randint(vocab + 1, [rows, length], device=device)

        return [
            Random(rows, vocab, dtype=torch.float32),  # As engines have them.
            lambda *_: tokens(_PROMPT),
            lambda *_: tokens(_OUTPUT),
            *(sampling.for_each(rows, penalty) for penalty in _PENALTIES),
        ]

    note = f", {_PROMPT} + {_OUTPUT} tokens, float32"
    return sampling.vocabulary_cases(device, arguments, note)


def bytes_moved(logits: torch.Tensor, *others: torch.Tensor) -> int:
    """Only the logits of the listed tokens are read and written."""
    touched = len(logits) * (_PROMPT + _OUTPUT) * logits.itemsize
    return 2 * touched + sum(x.nbytes for x in others)


def reference(
    logits: torch.Tensor,
    prompt: torch.Tensor,
    output: torch.Tensor,
    presence: torch.Tensor,
    frequency: torch.Tensor,
    repetition: torch.Tensor,
) -> torch.Tensor:
    def counts(tokens: torch.Tensor) -> torch.Tensor:
        zeros = presence.new_zeros(len(logits), logits.shape[1] + 1)
        return zeros.scatter_add_(1, tokens, zeros.new_ones(tokens.shape))[:, :-1]

    repeats = counts(output)
    r = torch.where(counts(prompt) + repeats > 0, repetition[:, None], 1)
    scaled = torch.where(logits > 0, logits / r, logits * r)
    scaled -= frequency[:, None] * repeats + presence[:, None] * (repeats > 0)
    return logits.copy_(scaled)


def _vllm(*inputs: torch.Tensor) -> Call:
    penalize = vllm("model_executor.layers.utils").apply_penalties
    return in_place(penalize, 0)(*inputs)


CONTENDERS: dict[str, Contender] = {
    "infiniops": in_place(ops.apply_penalties, 0),
    "torch": allocating(reference),
    "vllm": _vllm,
}
