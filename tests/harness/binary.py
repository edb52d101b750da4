"""The tests of an operator whose two operands broadcast and promote."""

import itertools

import pytest
import torch

from tests.harness import N, T
from tests.harness.compare import assert_same_bits

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def _small(shape, dtype):
    """Values whose results are exact in float32, and wrap in 8 bits."""
    return torch.randint(0, 128, shape, generator=torch.Generator().manual_seed(1)).to(
        dtype
    )


SAMPLES = (
    dict(input=T(N, 4096), other=T(N, 4096)),
    dict(input=T(N, 13), other=T(N, 13)),
    dict(input=T(3, 136, 200), other=T(3, 136, 200)),
    dict(input=T(N, 2560), other=T(2560)),
    dict(input=T(N, 1), other=T(3, 1, 48)),
    dict(input=T(N, 1040), other=T()),
    dict(input=T(N, 1040), other=True),
    dict(input=T(), other=T()),
    dict(input=T(3, 0), other=T(1)),
)


class BinaryTests:
    """The record names the function that it is `aligned_with`."""

    promotes = True

    def test_mixed_dtypes_promote_as_in_torch(self, op):
        shapes = [((3, 37), (3, 37)), ((37,), ()), ((), (37,)), ((), ())]
        for a, b, (a_shape, b_shape) in itertools.product(DTYPES, DTYPES, shapes):
            values = dict(input=_small(a_shape, a), other=_small(b_shape, b))
            assert_same_bits(op.run(values), self.aligned_with(**values))

    def test_mixed_numbers_promote_as_in_torch(self, op):
        for dtype, number, shape in itertools.product(
            DTYPES, [True, 3, 0.5], [(37,), ()]
        ):
            tensor = _small(shape, dtype)
            assert_same_bits(
                op.run(dict(input=tensor, other=number)),
                self.aligned_with(tensor, number),
            )
            assert_same_bits(
                op.run(dict(input=number, other=tensor)),
                self.aligned_with(tensor, number),
            )

    def test_mixed_output_gets_the_rounded_result(self, op):
        for dtype, out_dtype in itertools.product(DTYPES, DTYPES):
            if torch.can_cast(dtype, out_dtype):
                values = op.values(op.samples[1], dtype)
                result = op.run(values | dict(out=torch.empty(5, 13, dtype=out_dtype)))
                assert_same_bits(result, op.run(values).to(out_dtype))

    @pytest.mark.parametrize("name", ["input", "other"])
    def test_a_0d_cpu_tensor_serves_a_gpu_call(self, gpu_op, dtype, name):
        values = gpu_op.values(gpu_op.samples[0] | {name: T()}, dtype)
        result = gpu_op(**gpu_op.on_device(values) | {name: values[name]})
        assert_same_bits(result, gpu_op.run(values))

    def test_a_long_array_with_a_ragged_end(self, op, float_dtype):
        values = op.values(dict(input=T(2**20 + 3), other=T(2**20 + 3)), float_dtype)
        op.check(values, op.run_guarded(values))
