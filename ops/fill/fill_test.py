import math

import pytest
import torch

from tests.harness import POINTWISE, OperatorTest, Refused, T
from tests.harness.compare import assert_equal, assert_same_bits


class TestFill(OperatorTest):
    is_exact = True

    @staticmethod
    def reference(input, value):
        if not torch.is_tensor(value):
            return input.fill_(value)
        if input.dtype == torch.uint64 and not value.double().isfinite():
            value = torch.tensor(-(2**63))  # torch leaves this to the compiler.
        return input.fill_(value.reshape(()))

    samples = (
        *(sample | dict(value=3) for sample in POINTWISE),
        dict(input=T(5, 48), value=T()),
        dict(input=T(37), value=T(1, 1, dtype=torch.float64, between=(1, 100))),
    )
    refused = (
        Refused(
            ValueError,
            "`value` must have one element, got shape (2,)",
            input=T(2),
            value=T(2),
        ),
        Refused(
            ValueError,
            "`value` must fit in float16, got 70000",
            input=T(2, dtype=torch.float16),
            value=70000,
        ),
    )

    @pytest.mark.parametrize(
        "name",
        [
            "bool",
            "uint8",
            "int8",
            "int32",
            "int64",
            "float16",
            "bfloat16",
            "float32",
            "float64",
        ],
    )
    def test_takes_the_numbers_that_torch_takes(self, op, name):
        numbers = [
            True,
            0.1,
            -0.0,
            -1,
            -1.5,
            127,
            128,
            -128,
            -129,
            255,
            256,
            -255,
            -256,
            65504,
            2**31,
            2**62 + 1,
            1e39,
            -math.inf,
            math.nan,
        ]
        for value in numbers:
            values = dict(
                input=torch.zeros(37, dtype=getattr(torch, name)), value=value
            )
            try:
                expected = values["input"].clone().fill_(value)
            except RuntimeError:
                op.assert_refused(
                    ValueError, "`value` must fit in", op.on_device(values)
                )
            else:
                assert_equal(op.run(values), expected)

    def test_numbers_stay_out_of_the_cache_key(self, op):
        op.op_class.clear_cache()
        for value in (0.5, 1.0, 2.0):
            assert (
                op.run(dict(input=torch.ones(2), value=value)).tolist() == [value] * 2
            )
        assert op.op_class.cache_size() == 1

    def test_a_0d_cpu_tensor_serves_a_gpu_call(self, gpu_op, dtype):
        values = gpu_op.values(dict(input=T(5, 48), value=T()), dtype)
        assert_same_bits(
            gpu_op(input=values["input"].to(gpu_op.device), value=values["value"]),
            gpu_op.run(values),
        )
