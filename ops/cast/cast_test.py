import math

import pytest
import torch

from infini import ops
from tests.harness import POINTWISE, OperatorTest, T
from tests.harness.compare import assert_equal, assert_same_bits
from tests.harness.devices import ATEN


def every_dtype(op):
    return [getattr(torch, name) for name in op.schema.dtypes]


class TestCast(OperatorTest):
    is_exact = True

    @staticmethod
    def reference(input, dtype=None):
        if dtype == torch.float8_e4m3fn:  # Older versions of torch give NaN past 448.
            input = input.float().clamp(-448, 448)
        return input.to(dtype)

    samples = (
        dict(input=POINTWISE[0]["input"], dtype=torch.bfloat16),
        *(sample | dict(dtype=torch.float32) for sample in POINTWISE),
        dict(input=T(7, 48)),
    )

    @pytest.mark.parametrize("shape", [(3, 4096), (37,)])
    def test_every_pair_of_dtypes(self, op, dtype, shape):
        for to in every_dtype(op):
            # C++ does not say what a float becomes in an integer that cannot hold it.
            between = (
                (0, 120)
                if dtype.is_floating_point and not to.is_floating_point
                else None
            )
            values = op.values(dict(input=T(*shape, between=between), dtype=to), dtype)
            op.check(values, op.run_guarded(values))

    def test_every_16_bit_pattern_as_every_float(self, op):
        patterns = torch.arange(-(2**15), 2**15).short()
        floats = [dtype for dtype in every_dtype(op) if dtype.is_floating_point]
        for source in [dtype for dtype in floats if dtype.itemsize <= 2]:
            for to in floats:
                op.check(dict(input=patterns.view(source), dtype=to))

    def test_floats_that_an_integer_cannot_hold(self, op, float_dtype):
        if op.implementation == ATEN and op.device != "cpu":
            pytest.skip("torch leaves these to the device")
        input = torch.tensor([-1.9, 300.5, math.nan, math.inf] * 8, dtype=float_dtype)
        lowest = -(2**31)
        assert (
            op.run(dict(input=input, dtype=torch.int32)).tolist()
            == [-1, 300, lowest, lowest] * 8
        )
        assert (
            op.run(dict(input=input, dtype=torch.uint8)).tolist() == [255, 44, 0, 0] * 8
        )
        assert op.run(dict(input=input, dtype=torch.bool)).all()

    def test_a_long_array_with_a_ragged_end(self, op):
        values = op.values(dict(input=T(2**20 + 3), dtype=torch.float16))
        op.check(values, op.run_guarded(values))

    def test_the_second_argument_is_an_output_or_a_dtype(self, op):
        input = op.on_device(op.values())["input"]
        out = torch.empty_like(input, dtype=torch.float16)
        assert ops.cast(input, out) is out
        assert_equal(out, input.half().cpu())
        assert_same_bits(ops.cast(input, torch.float16), out)
