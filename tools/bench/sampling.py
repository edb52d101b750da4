"""What the cases of the sampling operators share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .case import Case, Maker, Random, row_cases
from .contenders import Call, vllm
from .models import LLAMA3_8B, QWEN3_30B


def vocabulary_cases(
    device: str, arguments: Callable[[int, int], Sequence[Any]], note: str = ""
) -> list[Case]:
    """Returns the cases of `arguments(rows, vocab)`: one request, and a batch."""
    batches = {LLAMA3_8B: [1], QWEN3_30B: [16 if device == "cpu" else 256]}
    return row_cases(device, arguments, batches, lambda model: model.vocab, note)


def probs(*shape: int) -> Maker:
    """Makes distributions in float32, as engines have them for any model."""
    logits = Random(*shape, std=3, dtype=torch.float32)
    return lambda device, dtype: logits(device, dtype).softmax(-1)


def for_each(rows: int, value: float) -> Maker:
    """Makes a setting for each row, of int32 or float32."""
    kind = torch.int32 if isinstance(value, int) else torch.float32
    return lambda device, dtype: torch.full([rows], value, dtype=kind, device=device)


def tokens(rows: int, length: int, vocab: int) -> Maker:
    """Makes lists of tokens, in which `vocab` is padding."""
    return lambda device, _: torch.randint(vocab + 1, [rows, length], device=device)


def penalized(logits: torch.Tensor, *settings: torch.Tensor) -> torch.Tensor:
    """Takes the arguments of `apply_penalties`."""
    prompt, output, presence, frequency, repetition = settings

    def counts(ids: torch.Tensor) -> torch.Tensor:
        zeros = presence.new_zeros(len(logits), logits.shape[1] + 1)
        return zeros.scatter_add_(1, ids, zeros.new_ones(ids.shape))[:, :-1]

    repeats = counts(output)
    r = torch.where(counts(prompt) + repeats > 0, repetition[:, None], 1)
    scaled = torch.where(logits > 0, logits / r, logits * r)
    scaled -= frequency[:, None] * repeats + presence[:, None] * (repeats > 0)
    return scaled


def drawn(
    logits: torch.Tensor, top_k: int, top_p: float | torch.Tensor
) -> torch.Tensor:
    top, ids = logits.topk(top_k)
    probabilities = top.float().softmax(1)
    probabilities *= probabilities.cumsum(1) - probabilities < top_p
    race = probabilities / torch.empty_like(probabilities).exponential_()
    return ids.gather(1, race.argmax(1, keepdim=True)).view(-1)


def may_be_drawn(
    ids: torch.Tensor, logits: torch.Tensor, top_k: int, top_p: float
) -> bool:
    """Whether the filters keep each token. The operator's test checks how often."""
    x = logits.float()
    likelier = x > x.gather(1, ids.long()[:, None])
    top = x.masked_fill(x < x.topk(top_k).values[:, -1:], -torch.inf).softmax(1)
    return bool(
        ((likelier.sum(1) < top_k) & ((top * likelier).sum(1) < top_p + 0.02)).all()
    )


def vllm_filtered(
    logits: torch.Tensor, top_k: int = 0, top_p: float | None = None
) -> Call:
    """Returns the probabilities that vLLM's filters leave of a copy of `logits`."""
    apply = vllm("v1.sample.ops.topk_topp_sampler").apply_top_k_top_p
    rows, vocab = logits.shape
    k = logits.new_full([rows], top_k, dtype=torch.int32) if 0 < top_k < vocab else None
    p = None if top_p is None else logits.new_full([rows], top_p, dtype=torch.float32)
    return lambda: apply(logits.to(torch.float32, copy=True), k, p).softmax(1)
