import torch

from ops.kernels.activation.activation_testing import check_every_float16
from tests.harness import POINTWISE, OperatorTest, T


class TestSigmoid(OperatorTest):
    samples = POINTWISE
    promotes = True

    @staticmethod
    def reference(input):
        return torch.sigmoid(input)

    def test_every_value_that_float16_holds(self, op, float_dtype):
        check_every_float16(op, float_dtype)

    def test_integers_and_bools_give_float32(self, op):
        for dtype in (torch.bool, torch.uint8, torch.int32, torch.int64):
            values = op.values(dict(input=T(3, 37, dtype=torch.int8, between=(-9, 9))))
            input = values["input"].to(dtype)
            torch.testing.assert_close(op.run(dict(input=input)), torch.sigmoid(input))

    def test_an_output_of_another_dtype_gets_the_rounded_result(self, op, float_dtype):
        values = op.values(dtype=float_dtype)
        for dtype in (torch.float16, torch.float32):
            out = torch.empty(values["input"].shape, dtype=dtype)
            assert torch.equal(op.run(values | dict(out=out)), op.run(values).to(dtype))
