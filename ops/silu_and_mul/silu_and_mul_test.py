import torch

from ops.kernels.activation import activation_testing as shared
from tests.harness import OperatorTest, T


class TestSiluAndMul(OperatorTest):
    @staticmethod
    def reference(input):
        gate, up = input.tensor_split(2, dim=-1)
        return torch.nn.functional.silu(gate) * up

    samples = shared.GATED_SAMPLES
    refused = shared.GATED_REFUSED

    def test_every_gate_that_float16_holds(self, op, float_dtype):
        shared.check_every_float16(op, float_dtype, gated=True)

    def test_many_rows_that_are_no_whole_packs(self, op, float_dtype):
        values = op.values(dict(input=T(27_001, 2 * 77)), float_dtype)
        op.check(values, op.run_guarded(values))
