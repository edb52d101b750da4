import torch

from infini import ops
from infini.ops.bench import into, pointwise_cases

cases = pointwise_cases
reference = torch.sigmoid
CONTENDERS = {"infiniops": into(ops.sigmoid), "torch": into(torch.sigmoid)}
