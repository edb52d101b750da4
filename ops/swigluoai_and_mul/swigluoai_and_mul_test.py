import math

import torch

from ops.kernels.activation import activation_testing as shared
from tests.harness import N, OperatorTest, Refused, T


class TestSwigluoaiAndMul(OperatorTest):
    reference = staticmethod(shared.swigluoai)
    magnitude = staticmethod(shared.swigluoai_magnitude)
    samples = (
        *shared.GATED_SAMPLES,
        dict(input=T(N, 8192)),
        dict(input=T(N, 154), alpha=1.0, limit=0.9),
        dict(input=T(N, 154), alpha=-0.3, limit=math.inf),
    )
    refused = (
        *shared.GATED_REFUSED,
        Refused(ValueError, "`alpha` must be finite", input=T(4), alpha=1e39),
        Refused(ValueError, "`limit` must be above 0", input=T(4), limit=0.0),
        Refused(ValueError, "`limit` must be above 0", input=T(4), limit=math.nan),
    )

    def test_every_float16_as_the_gate_and_as_up(self, op, float_dtype):
        every = torch.arange(-(2**15), 2**15).short().view(torch.float16)
        pairs = torch.stack([every, torch.ones_like(every)], dim=1).to(float_dtype)
        op.check(dict(input=torch.stack([pairs, pairs.flip(1)]).flatten(1)))
