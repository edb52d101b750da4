import torch

from infini import ops
from infini.ops.bench import allocating, pointwise_cases

cases = pointwise_cases
reference = torch.nn.functional.silu
CONTENDERS = {"infiniops": allocating(ops.silu), "torch": allocating(reference)}
