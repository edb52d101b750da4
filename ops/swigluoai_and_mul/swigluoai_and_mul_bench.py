import torch

from infini import ops
from infini.ops.bench import Case, Contender, Family, Random, allocating, row_cases
from infini.ops.bench.contenders import vllm_gated
from infini.ops.bench.models import GPT_OSS_20B, PREFILL

FAMILY = Family.ACTIVATION


def cases(device: str) -> list[Case]:
    return row_cases(
        device,
        lambda rows, d: [Random(rows, 2 * d, std=3)],
        {GPT_OSS_20B: [GPT_OSS_20B.top_k * tokens for tokens in (1, PREFILL)]},
        lambda model: model.expert_intermediate,
        " out",
    )


def reference(input: torch.Tensor) -> torch.Tensor:
    gate, up = input[:, ::2].clamp(max=7), input[:, 1::2].clamp(-7, 7)
    return gate * torch.sigmoid(1.702 * gate) * (up + 1)


CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.swigluoai_and_mul),
    "torch": allocating(reference),
    "vllm": vllm_gated("swigluoai_and_mul"),
}
