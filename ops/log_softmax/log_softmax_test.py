import math

import pytest
import torch

from tests.harness import N, Refused, T, native_only
from tests.harness.compare import assert_close
from tests.harness.rowwise import RowwiseTest


class TestLogSoftmax(RowwiseTest):
    is_fused_in_torch = True

    @staticmethod
    def reference(input, dim, dtype=None):
        x = input.to(dtype).to(input.dtype)
        if x.numel() == 0:
            return x
        # Unlike torch's on the CPU, this sum is accurate in long float32 rows.
        shifted = x - x.amax(dim, keepdim=True)
        return shifted - shifted.exp().sum(dim, keepdim=True).log()

    @classmethod
    def magnitude(cls, **arguments):
        """The relative error of the sum is an absolute one of its logarithm."""
        return cls.reference(**arguments).abs().clamp(min=1)

    @staticmethod
    def of_width(width):
        return [dict(input=T(N, width), dim=-1, dtype=d) for d in (None, torch.float32)]

    samples = (
        *(dict(input=T(N, width), dim=-1) for width in (4096, 1, 7, 77, 1153)),
        dict(input=T(700, 40), dim=0),
        dict(input=T(N, 37, 3), dim=1),
        dict(input=T(N, 512), dim=1, dtype=torch.float32),
        dict(input=T(9, 24), dim=0, dtype=torch.float16),
        dict(input=T(), dim=0),
        dict(input=T(3, 0), dim=1),
    )
    refused = (
        Refused(IndexError, "`dim` must be from -2 to 1, got 2", input=T(2, 3), dim=2),
        Refused(TypeError, "`dim` is missing", input=T(2, 3)),
        Refused(
            TypeError,
            "with no `dtype`, `input` must have one of",
            input=T(3, dtype=torch.int32),
            dim=0,
        ),
        Refused(
            TypeError, "`dtype` must be one of", input=T(3), dim=0, dtype=torch.int32
        ),
    )

    @native_only
    def test_a_vocabulary(self, op, float_dtype):
        for sample in self.of_width(262208):
            op.check(op.values(sample, float_dtype, rows=2))

    def test_masked_rows_behave_as_in_torch(self, op, float_dtype):
        input = op.values(dict(input=T(4, 4099)), float_dtype)["input"]
        input[0, :-3] = input[1, 3:] = input[2] = -math.inf
        input[3] = torch.finfo(float_dtype).min
        # In a half type, torch's CPU kernel rounds the sum and its logarithm.
        expected = input.double().log_softmax(1).to(float_dtype)
        assert_close(op.run(dict(input=input, dim=1)), expected)

    @pytest.mark.parametrize("given", [torch.bool, torch.int32, torch.float8_e4m3fn])
    def test_any_input_with_a_dtype(self, op, given):
        input = torch.arange(-20, 20).to(given)
        values = dict(input=input, dim=0, dtype=torch.float32)
        torch.testing.assert_close(op.run(values), torch.log_softmax(**values))
