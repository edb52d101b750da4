import torch

from tests.harness import OperatorTest, Refused, T, binary


class TestMul(binary.BinaryTests, OperatorTest):
    aligned_with = torch.mul

    @staticmethod
    def reference(input, other):
        return input * other

    samples = binary.SAMPLES
    refused = (
        Refused(ValueError, "got shapes (2, 3) and (4,)", input=T(2, 3), other=T(4)),
    )

    def test_a_number_is_not_rounded_to_a_half_type(self, op, float_dtype):
        op.check(op.values(dtype=float_dtype) | dict(other=3584**0.5))
