import itertools

import pytest
import torch

from tests.harness import N, OperatorTest, Refused, T
from tests.harness.compare import assert_rounds_from, assert_same_bits

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def small(shape, dtype):
    """Values whose sums are exact in every float dtype, and wrap in 8 bits."""
    return torch.randint(0, 128, shape, generator=torch.Generator().manual_seed(1)).to(
        dtype
    )


class TestAdd(OperatorTest):
    @staticmethod
    def reference(input, other, alpha=1):
        return input + alpha * other

    samples = (
        dict(input=T(N, 4096), other=T(N, 4096)),
        dict(input=T(N, 13), other=T(N, 13), alpha=2),
        dict(input=T(3, 136, 200), other=T(3, 136, 200)),
        dict(input=T(N, 2560), other=T(2560), alpha=4),
        dict(input=T(N, 1), other=T(3, 1, 48)),
        dict(input=T(N, 1040), other=T()),
        dict(input=T(N, 1040), other=True),
        dict(input=T(), other=T()),
        dict(input=T(3, 0), other=T(1)),
    )
    refused = (
        Refused(ValueError, "got shapes (2, 3) and (4,)", input=T(2, 3), other=T(4)),
        Refused(
            ValueError,
            "`alpha` must be a whole number",
            input=T(3, dtype=torch.int32),
            other=1,
            alpha=0.5,
        ),
        Refused(
            TypeError,
            "must have a common dtype",
            input=T(3, dtype=torch.uint64),
            other=T(3, dtype=torch.int8),
        ),
        Refused(ValueError, "`other` must fit in 64 bits", input=T(3), other=2**64),
    )

    def test_mixed_dtypes_promote_as_in_torch(self, op):
        shapes = [((3, 37), (3, 37)), ((37,), ()), ((), (37,)), ((), ())]
        for a, b, (a_shape, b_shape) in itertools.product(DTYPES, DTYPES, shapes):
            values = dict(input=small(a_shape, a), other=small(b_shape, b))
            assert_same_bits(op.run(values), torch.add(**values))

    def test_mixed_numbers_promote_as_in_torch(self, op):
        for dtype, number, shape in itertools.product(
            DTYPES, [True, 3, 0.5], [(37,), ()]
        ):
            tensor = small(shape, dtype)
            assert_same_bits(
                op.run(dict(input=tensor, other=number)), torch.add(tensor, number)
            )
            assert_same_bits(
                op.run(dict(input=number, other=tensor)), torch.add(tensor, number)
            )

    def test_mixed_output_gets_the_rounded_result(self, op):
        for dtype, out_dtype in itertools.product(DTYPES, DTYPES):
            if torch.can_cast(dtype, out_dtype):
                values = op.values(op.samples[1] | dict(alpha=1), dtype)
                result = op.run(values | dict(out=torch.empty(5, 13, dtype=out_dtype)))
                assert_same_bits(result, op.run(values).to(out_dtype))

    def test_a_number_is_not_rounded_to_a_half_type(self, op, float_dtype):
        values = dict(
            input=op.values(dtype=float_dtype)["input"].abs(), other=0.1, alpha=0.3
        )
        assert_rounds_from(op.run(values), op.exact(values))

    def test_large_integers_keep_every_bit(self, op):
        values = dict(input=torch.tensor([1, 2]), other=2**62 + 1, alpha=2**53 + 1)
        assert_same_bits(op.run(values), torch.add(**values))

    def test_a_whole_float_alpha_serves_integers(self, op):
        values = dict(input=torch.tensor([1, 2]), other=2**60 + 1)
        assert_same_bits(op.run(values | dict(alpha=2.0)), torch.add(**values, alpha=2))

    def test_bools_add_as_or_for_any_alpha(self, op):
        values = dict(
            input=torch.tensor([0, 0, 1, 1]) > 0, other=torch.tensor([0, 1, 0, 1]) > 0
        )
        assert op.run(values | dict(alpha=-1)).tolist() == [False, True, True, True]
        assert op.run(values | dict(alpha=0)).tolist() == [False, False, True, True]

    def test_alpha_and_numbers_stay_out_of_the_cache_key(self, op):
        op.op_class.clear_cache()
        for value in (0.5, 1.0, 2.0):
            result = op.run(dict(input=torch.ones(2), other=value, alpha=value))
            assert result.tolist() == [1 + value * value] * 2
        assert op.op_class.cache_size() == 1

    @pytest.mark.parametrize("name", ["input", "other"])
    def test_a_0d_cpu_tensor_serves_a_gpu_call(self, gpu_op, dtype, name):
        values = gpu_op.values(gpu_op.samples[0] | {name: T()}, dtype)
        result = gpu_op(**gpu_op.on_device(values) | {name: values[name]})
        assert_same_bits(result, gpu_op.run(values))

    def test_a_long_array_with_a_ragged_end(self, op, float_dtype):
        values = op.values(dict(input=T(2**20 + 3), other=T(2**20 + 3)), float_dtype)
        assert_rounds_from(op.run_guarded(values, values["input"]), op.exact(values))
