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
        return [
            Random(rows, vocab, dtype=torch.float32),  # As engines have them.
            *(sampling.tokens(rows, length, vocab) for length in (_PROMPT, _OUTPUT)),
            *(sampling.for_each(rows, penalty) for penalty in _PENALTIES),
        ]

    note = f", {_PROMPT} + {_OUTPUT} tokens, float32"
    return sampling.vocabulary_cases(device, arguments, note)


def bytes_moved(logits: torch.Tensor, *others: torch.Tensor) -> int:
    """Only the logits of the listed tokens are read and written."""
    touched = len(logits) * (_PROMPT + _OUTPUT) * logits.itemsize
    return 2 * touched + sum(x.nbytes for x in others)


def reference(logits: torch.Tensor, *settings: torch.Tensor) -> torch.Tensor:
    return logits.copy_(sampling.penalized(logits, *settings))


def _vllm(*inputs: torch.Tensor) -> Call:
    penalize = vllm("model_executor.layers.utils").apply_penalties
    return in_place(penalize, 0)(*inputs)


CONTENDERS: dict[str, Contender] = {
    "infiniops": in_place(ops.apply_penalties, 0),
    "torch": allocating(reference),
    "vllm": _vllm,
}
