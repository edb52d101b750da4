import torch

from ops.kernels.activation.activation_testing import check_every_float16
from tests.harness import POINTWISE, OperatorTest


class TestSilu(OperatorTest):
    samples = POINTWISE

    @staticmethod
    def reference(input):
        return torch.nn.functional.silu(input)

    def test_every_value_that_float16_holds(self, op, float_dtype):
        check_every_float16(op, float_dtype)
