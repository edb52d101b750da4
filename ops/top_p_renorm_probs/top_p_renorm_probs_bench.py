import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, allocating, sampling

FAMILY = Family.SAMPLING


def cases(device: str) -> list[Case]:
    return sampling.vocabulary_cases(
        device, lambda *shape: [sampling.probs(*shape), 0.9], ", p 0.9, float32"
    )


def reference(probs: torch.Tensor, top_p: float) -> torch.Tensor:
    falling = probs.sort(descending=True).values
    last = (falling.cumsum(1) < top_p).sum(1, keepdim=True)
    kept = probs * (probs >= falling.gather(1, last))
    return kept / kept.sum(1, keepdim=True)


def is_right(result: torch.Tensor, probs: torch.Tensor, top_p: float) -> bool:
    """The rounding of a sum may move the border by a token."""
    return bool((result - reference(probs, top_p)).abs().sum(1).max() < 1e-3)


def _flashinfer(probs: torch.Tensor, top_p: float) -> Call:
    from flashinfer.sampling import top_p_renorm_probs

    return lambda: top_p_renorm_probs(probs, top_p)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.top_p_renorm_probs),
    "torch": allocating(reference),
    "vllm_triton": lambda probs, p: sampling.vllm_filtered(probs.log(), top_p=p),
    "flashinfer": _flashinfer,
}
