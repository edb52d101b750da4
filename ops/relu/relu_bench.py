import torch

from infini import ops
from infini.ops.bench import allocating, pointwise_cases

cases = pointwise_cases
reference = torch.relu
CONTENDERS = {"infiniops": allocating(ops.relu), "torch": allocating(torch.relu)}
