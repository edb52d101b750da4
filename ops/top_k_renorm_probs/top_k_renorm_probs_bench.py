import torch

from infini import ops
from infini.ops.bench import Call, Case, Contender, Family, allocating, sampling

FAMILY = Family.SAMPLING


def cases(device: str) -> list[Case]:
    return sampling.vocabulary_cases(
        device, lambda *shape: [sampling.probs(*shape), 50], ", k 50, float32"
    )


def reference(probs: torch.Tensor, top_k: int) -> torch.Tensor:
    kept = probs * (probs >= probs.topk(top_k).values[:, -1:])
    return kept / kept.sum(1, keepdim=True)


def _flashinfer(probs: torch.Tensor, top_k: int) -> Call:
    from flashinfer.sampling import top_k_renorm_probs

    return lambda: top_k_renorm_probs(probs, top_k)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.top_k_renorm_probs),
    "torch": allocating(reference),
    "vllm_triton": lambda probs, k: sampling.vllm_filtered(probs.log(), top_k=k),
    "flashinfer": _flashinfer,
}
