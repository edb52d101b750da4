import pytest
import torch

from ops.kernels.gemm.gemm_testing import Exact, GemmTests
from tests.harness import N, OperatorTest, Refused, T, native_only

# Rows, depth and columns for each way that a GPU adds a bias.
_SIZES = [(1, 192, 200), (70, 192, 200), (900, 64, 200), (24, 2048, 200)]
_SIZES += [(70, 77, 200), (70, 192, 37), (1, 3072, 800), (13, 1040, 200), (35, 1032, 3)]


class TestLinear(GemmTests, OperatorTest):
    uses_amx = True
    samples = (
        dict(input=Exact(N, 192), weight=Exact(200, 192), bias=Exact(200)),
        dict(input=Exact(N, 1040), weight=Exact(37, 1040), bias=Exact(37)),
        dict(input=Exact(N, 3), weight=Exact(5, 3)),
        dict(input=Exact(2, 19, 77), weight=Exact(101, 77), bias=Exact(19, 1)),
        dict(input=Exact(576), weight=Exact(1536, 576), bias=Exact()),
        dict(input=Exact(N, 3, 40), weight=Exact(40), bias=Exact(3)),
        dict(input=Exact(33), weight=Exact(33)),
        dict(input=Exact(N, 0), weight=Exact(7, 0), bias=Exact(7)),
        dict(input=Exact(20, 0), weight=Exact(30, 0)),
        dict(input=Exact(N, 4), weight=Exact(0, 4), bias=Exact(0)),
    )
    refused = (
        Refused(ValueError, "`input` must have rank 1", input=T(), weight=T(1, 1)),
        Refused(ValueError, "must have shape (out, 4)", input=T(N, 4), weight=T(4, 3)),
        Refused(ValueError, "must have shape (out, 4)", input=T(4), weight=T(2, 3, 4)),
        Refused(
            TypeError,
            "`weight` must have dtype float32",
            input=T(N, 4),
            weight=T(3, 4, dtype=torch.float16),
        ),
        Refused(
            TypeError,
            "`bias` must have dtype float32",
            input=T(N, 4),
            weight=T(3, 4),
            bias=T(3, dtype=torch.float64),
        ),
        Refused(
            ValueError,
            "`bias` must broadcast to (5, 3)",
            input=T(N, 4),
            weight=T(3, 4),
            bias=T(4),
        ),
    )

    @staticmethod
    def reference(input, weight, bias=0):
        return torch.nn.functional.linear(input, weight) + bias

    @staticmethod
    def factors(a, b):
        return dict(input=a, weight=T(*reversed(b.shape)))

    def test_rows_that_lie_far_apart_in_a_batch(self, op):
        values = op.values(
            dict(input=Exact(2, 1, 8), weight=Exact(3, 8), bias=Exact(3)), torch.float16
        )
        arguments = op.on_device(values)
        memory = arguments["input"].new_empty(2**31 + 8)
        far = memory.as_strided([2, 1, 8], [2**31, 8, 1]).copy_(arguments["input"])
        op.check(values, op.invoke(arguments | dict(input=far)))

    def test_adds_to_a_residual_in_place(self, op, float_dtype):
        for rows, depth, width in _SIZES:
            sample = dict(input=T(N, depth), weight=T(width, depth), bias=T(N, width))
            values = op.values(sample, float_dtype, rows)
            arguments = op.on_device(values)
            op.check(values, op.invoke(arguments | {"out": arguments["bias"]}))

    @pytest.mark.parametrize("shape", [(), (-1,), (N, 1), (N, -1)], ids=str)
    @native_only
    def test_the_product_is_not_rounded_before_the_bias(self, op, float_dtype, shape):
        for rows, depth, width in _SIZES:
            bias = T(*(width if size == -1 else size for size in shape))
            sample = dict(input=T(N, depth), weight=T(width, depth), bias=bias)
            op.check(op.values(sample, float_dtype, rows))
