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
    vllm,
)
from infini.ops.bench.sampling import vocabulary_cases

FAMILY = Family.SAMPLING
IN_PLACE = True


def cases(device: str) -> list[Case]:
    def arguments(rows: int, vocab: int) -> list[Any]:
        def bitmask(device: str, dtype: torch.dtype) -> torch.Tensor:
            shape = [rows, vocab // 32]
            return torch.randint(2**32, shape, device=device).int()

        return [Random(rows, vocab), bitmask]

    return vocabulary_cases(device, arguments)


def _is_forbidden(bitmask: torch.Tensor) -> torch.Tensor:
    shifts = torch.arange(32, dtype=torch.int32, device=bitmask.device)
    return (bitmask[..., None] >> shifts).flatten(1) & 1 == 0


def reference(logits: torch.Tensor, bitmask: torch.Tensor) -> torch.Tensor:
    return logits.masked_fill_(_is_forbidden(bitmask), -torch.inf)


def is_right(result: Any, logits: torch.Tensor, bitmask: torch.Tensor) -> bool:
    """A relative error means nothing for -inf."""
    masked = result[0] if isinstance(result, tuple) else result
    return torch.equal(masked.isneginf(), _is_forbidden(bitmask))


def _vllm(logits: torch.Tensor, bitmask: torch.Tensor) -> Call:
    kernel = vllm("v1.worker.gpu.structured_outputs")._apply_grammar_bitmask_kernel
    (rows, vocab), block = logits.shape, 8192
    indices = torch.arange(rows, dtype=torch.int32, device=logits.device)
    launch = kernel[rows, -(-vocab // block)]

    def call() -> torch.Tensor:
        launch(logits, vocab, indices, bitmask, bitmask.stride(0), vocab, block)
        return logits

    return call


CONTENDERS: dict[str, Contender] = {
    "infiniops": in_place(ops.apply_token_bitmask_inplace, 0),
    "torch": allocating(reference),
    "vllm_triton": _vllm,
}
