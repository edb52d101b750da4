import torch

from infini import ops
from infini.ops.bench import into, pointwise_cases

cases = pointwise_cases
reference = torch.nn.functional.silu
# Only the function behind torch's takes an `out`.
CONTENDERS = {"infiniops": into(ops.silu), "torch": into(torch._C._nn.silu)}
