import math

import pytest
import torch

from ops.kernels.softmax import softmax_testing as shared
from tests.harness import N, Refused, T, native_only
from tests.harness.compare import assert_same_bits
from tests.harness.rowwise import MANY, RowwiseTest

# Experts, keys and vocabularies of real models, and each kernel's limits.
WIDTHS = [1, 7, 8, 60, 77, 256, 509, 1153, 16384, 32064]
VOCABULARIES = [50257, 128256, 151936, 262144, 524296]


class TestSoftmax(RowwiseTest):
    is_fused_in_torch = True

    @staticmethod
    def reference(input, dim=-1, dtype=None):
        return shared.softmax(input.to(dtype).to(input.dtype), dim)

    @classmethod
    def magnitude(cls, **arguments):
        return shared.magnitude(cls.reference(**arguments))

    @staticmethod
    def of_width(width):
        dtypes = (None, torch.float16, torch.float32)
        return [dict(input=T(N, width), dtype=dtype) for dtype in dtypes]

    samples = (
        dict(input=T(N, 4096)),
        *(dict(input=T(N, width)) for width in WIDTHS),
        dict(input=T(700, 40), dim=0),
        dict(input=T(N, 37, 3), dim=1),
        dict(input=T(2, 3, 5, 19), dim=-3),
        dict(input=T(N, 512), dtype=torch.float32),
        dict(input=T(N, 61), dtype=torch.float16),
        dict(input=T(9, 24), dim=0, dtype=torch.float32),
        dict(input=T(), dim=0),
        dict(input=T(3, 0)),
        dict(input=T(3, 0), dim=0),
    )
    refused = (
        Refused(IndexError, "`dim` must be from -2 to 1, got 2", input=T(2, 3), dim=2),
        Refused(
            TypeError,
            "with no `dtype`, `input` must have one of",
            input=T(3, dtype=torch.int32),
        ),
        Refused(TypeError, "`dtype` must be one of", input=T(3), dtype=torch.int32),
    )

    @pytest.mark.parametrize("width", VOCABULARIES)
    @native_only
    def test_vocabularies_in_any_batch_and_layout(self, op, float_dtype, width):
        for dtype in {float_dtype, torch.float32}:
            values = op.values(
                dict(input=T(N, width), dtype=dtype), float_dtype, rows=2
            )
            results = op.results(values)
            op.check(values, results)
            alone = values | dict(input=values["input"][1:])
            assert_same_bits(
                op.run_guarded(alone, layouts=dict(input="unaligned"))["out"],
                results["out"][1:],
            )

    @pytest.mark.parametrize("width", [100, 4096, 128256])
    def test_masked_rows_behave_as_in_torch(self, op, float_dtype, width):
        input = op.values(dict(input=T(4, width)), float_dtype)["input"]
        input[0, :-3] = input[1, 3:] = input[2] = -math.inf
        input[3] = torch.finfo(float_dtype).min
        torch.testing.assert_close(
            op.run(dict(input=input)), torch.softmax(input, -1), equal_nan=True
        )

    def test_integers_with_a_dtype(self, op):
        values = op.values(
            dict(
                input=T(5, 40, dtype=torch.int32, between=(-9, 9)),
                dim=1,
                dtype=torch.float32,
            )
        )
        torch.testing.assert_close(op.run(values), torch.softmax(**values))

    @native_only
    def test_many_dense_columns_have_the_bits_of_any_layout(self, gpu_op, float_dtype):
        values = gpu_op.values(dict(input=T(77, MANY), dim=0), float_dtype)
        layouts = dict(input="transposed", out="transposed")
        assert_same_bits(
            gpu_op.run_guarded(values, layouts=layouts), gpu_op.results(values)
        )
