import torch

from infini import ops
from infini.ops.bench import Case, Contender, Family, Random, allocating
from infini.ops.bench.sampling import vocabulary_cases

FAMILY = Family.SAMPLING


def cases(device: str) -> list[Case]:
    return vocabulary_cases(device, lambda *shape: [Random(*shape), -1])


reference = torch.log_softmax
CONTENDERS: dict[str, Contender] = {
    "infiniops": allocating(ops.log_softmax),
    "torch": allocating(torch.log_softmax),
}
