import functools

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Measure, allocating, into, odd

_TOKENS = 128256


def cases(device: str) -> list[Case]:
    def case(rows: int, top_k: int, note: str) -> Case:
        def logits(device: str, dtype: torch.dtype) -> torch.Tensor:
            return 3 * torch.randn(rows, _TOKENS, device=device, dtype=dtype)

        return Case(
            f"{rows} x {_TOKENS}, {note}", [logits, top_k, 0.9], Measure.LATENCY
        )

    return [
        case(1, 50, "k 50, p 0.9"),
        case(64, 50, "k 50, p 0.9"),
        case(2 if device == "cpu" else 64, _TOKENS, "p 0.9"),  # torch sorts each row.
        *odd(case(13, 333, "k 333, p 0.9")),
    ]


def is_right(
    tokens: torch.Tensor, logits: torch.Tensor, top_k: int, top_p: float
) -> bool:
    """Whether each token may be drawn. The operator's test checks how often."""
    x = logits.float()
    likelier = x > x.gather(1, tokens.long()[:, None])
    top = x.masked_fill(x < x.topk(top_k).values[:, -1:], -torch.inf).softmax(1)
    return bool(
        ((likelier.sum(1) < top_k) & ((top * likelier).sum(1) < top_p + 0.02)).all()
    )


def reference(logits: torch.Tensor, top_k: int, top_p: float) -> torch.Tensor:
    top, tokens = logits.topk(top_k)
    probabilities = top.float().softmax(1)
    probabilities *= probabilities.cumsum(1) - probabilities < top_p
    race = probabilities / torch.empty_like(probabilities).exponential_()
    return tokens.gather(1, race.argmax(1, keepdim=True)).view(-1)


def _infiniops(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    return into(functools.partial(ops.top_k_top_p_sampling_from_logits, seed=1))(
        logits, top_k, top_p
    )


def _flashinfer(logits: torch.Tensor, top_k: int, top_p: float) -> Call:
    from flashinfer.sampling import top_k_top_p_sampling_from_logits

    return lambda: top_k_top_p_sampling_from_logits(
        logits, top_k, top_p, seed=1, offset=0
    )


CONTENDERS: dict[str, Contender] = {
    "infiniops": _infiniops,
    "torch": allocating(reference),
    "flashinfer": _flashinfer,
}
