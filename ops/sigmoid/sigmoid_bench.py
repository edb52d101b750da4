import torch

from infini import ops
from infini.ops.bench import allocating, pointwise_cases

cases = pointwise_cases
reference = torch.sigmoid
CONTENDERS = {"infiniops": allocating(ops.sigmoid), "torch": allocating(torch.sigmoid)}
