import torch

from infini import ops
from infini.ops.bench import allocating, into, pointwise_cases

cases = pointwise_cases
reference = torch.relu
CONTENDERS = {"infiniops": into(ops.relu), "torch": allocating(torch.relu)}
