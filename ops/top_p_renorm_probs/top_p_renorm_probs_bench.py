import dataclasses

import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, allocating, sampling

FAMILY = Family.SAMPLING


def cases(device: str) -> list[Case]:
    exact = sampling.vocabulary_cases(
        device, lambda *shape: [sampling.probs(*shape), 0.9], ", p 0.9, float32"
    )
    # vLLM's search stops near the border, which moves up to 0.25% of a row's mass.
    return [dataclasses.replace(case, peer_slack=1000) for case in exact]


def reference(probs: torch.Tensor, top_p: float) -> torch.Tensor:
    falling = probs.sort(descending=True).values
    sums = falling.cumsum(1, dtype=torch.float64)
    last = (sums < sums[:, -1:] * probs.new_full([1], top_p)).sum(1, keepdim=True)
    kept = probs * (probs >= falling.gather(1, last))
    return kept / kept.sum(1, keepdim=True)


def _flashinfer(probs: torch.Tensor, top_p: float) -> Call:
    from flashinfer.sampling import top_p_renorm_probs

    return lambda: top_p_renorm_probs(probs, top_p)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.top_p_renorm_probs),
    "torch": allocating(reference),
    "vllm_triton": lambda probs, p: sampling.vllm_filtered(probs.log(), top_p=p),
    "flashinfer": _flashinfer,
}
