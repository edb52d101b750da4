import torch

from tests.harness import N, OperatorTest, Refused, T
from tests.harness.compare import assert_rounds_from


class TestSiluAndMul(OperatorTest):
    @staticmethod
    def reference(input):
        gate, up = input.tensor_split(2, dim=-1)
        return torch.nn.functional.silu(gate) * up

    samples = (
        *(dict(input=T(N, 2 * d)) for d in (4864, 1, 7, 1408, 1537, 14336)),
        dict(input=T(2, 24, 80)),
        dict(input=T(6)),
        dict(input=T(3, 0)),
    )
    refused = (
        Refused(ValueError, "`input` must have rank 1 or more", input=T()),
        Refused(
            ValueError,
            "must have an even last dimension, got shape (2, 7)",
            input=T(2, 7),
        ),
    )

    def test_every_gate_that_float16_holds(self, op, float_dtype):
        gate = torch.arange(-(2**15), 2**15).short().view(torch.float16).to(float_dtype)
        values = dict(input=torch.cat([gate, torch.ones_like(gate)]))
        exact = op.exact(values, torch.promote_types(float_dtype, torch.float32))
        assert_rounds_from(op.run(values), exact)
