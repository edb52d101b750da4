import math

import torch

from tests.harness import N, OperatorTest, Refused, T, binary
from tests.harness.compare import assert_same_bits


class TestAdd(binary.BinaryTests, OperatorTest):
    aligned_with = torch.add

    @staticmethod
    def reference(input, other, alpha=1):
        return input + alpha * other

    @classmethod
    def magnitude(cls, input, other, alpha=1):
        """A product that rounds leaves its error behind where the terms cancel."""
        size = cls.reference(input, other, alpha).abs()
        return size if abs(math.frexp(alpha)[0]) == 0.5 else size + abs(input)

    samples = (
        *binary.SAMPLES,
        dict(input=T(N, 13), other=T(N, 13), alpha=2),
        dict(input=T(N, 2560), other=T(2560), alpha=4),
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
            ValueError,
            "`alpha` must fit in int8",
            input=T(3, dtype=torch.int8),
            other=1,
            alpha=1000,
        ),
        Refused(
            ValueError, "`alpha` must fit in float32", input=T(3), other=1, alpha=1e300
        ),
        Refused(
            TypeError,
            "must have a common dtype",
            input=T(3, dtype=torch.uint64),
            other=T(3, dtype=torch.int8),
        ),
        Refused(ValueError, "`other` must fit in 64 bits", input=T(3), other=2**64),
    )

    def test_a_number_is_not_rounded_to_a_half_type(self, op, float_dtype):
        values = dict(
            input=op.values(dtype=float_dtype)["input"].abs(), other=0.1, alpha=0.3
        )
        op.check(values)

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
