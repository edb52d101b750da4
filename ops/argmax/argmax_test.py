import math

import pytest
import torch

from infini import ops
from tests.harness import N, OperatorTest, Refused, T, native_only


class TestArgmax(OperatorTest):
    is_exact = True
    samples = (
        dict(input=T(N, 4099), dim=-1),
        dict(input=T(3, 700, 5), dim=None),
        dict(input=T(N, 7), dim=1, keepdim=True),
        dict(input=T(300, 40, between=(0, 3)), dim=0),
        dict(input=T(N, 37, 3), dim=-2, keepdim=True),
        dict(input=T(2, 1, 19), keepdim=True),
        dict(input=T(N, 1), dim=1),
        dict(input=T(2100, 3), dim=1),
        dict(input=T(), dim=0, keepdim=True),
        dict(input=T(0, 3), dim=1),
    )
    refused = (
        Refused(IndexError, "`dim` must be from -2 to 1, got 2", input=T(2, 3), dim=2),
        Refused(IndexError, "not be empty along dimension 1", input=T(3, 0), dim=1),
        Refused(IndexError, "not be empty along dimension 0", input=T(0, 3)),
    )

    @staticmethod
    def reference(input, dim=None, keepdim=False):
        return torch.argmax(input, dim, keepdim)

    @pytest.mark.parametrize("dim", [None, 1])
    def test_the_first_maximum_of_a_vocabulary(self, op, float_dtype, dim):
        for fill, first, later in [
            (-1.0, -0.0, 0.0),
            (math.inf, -math.nan, math.nan),
            (-math.inf, -9.0, -9.0),
        ]:
            for place in (0, 1023, 70001, 151934):
                input = torch.full([1, 151936], fill, dtype=float_dtype)
                input[0, place], input[0, place + 1 :: 5000] = first, later
                assert op.run(dict(input=input, dim=dim)).item() == place

    @pytest.mark.parametrize("dim", [None, 0, 1])
    def test_a_matrix_that_is_long_both_ways(self, op, dtype, dim):
        input = op.values(dict(input=T(700, 4500, between=(0, 100))), dtype)["input"]
        op.check(dict(input=input, dim=dim))

    @native_only
    def test_an_index_past_32_bits(self, gpu_op):
        input = torch.zeros(2**32 + 9, dtype=torch.uint8, device=gpu_op.device)
        input[-5:] = 1
        assert gpu_op(input=input) == 2**32 + 4

    def test_the_least_value_of_a_dtype(self, op, dtype):
        least = -math.inf if dtype.is_floating_point else torch.iinfo(dtype).min
        assert op.run(dict(input=torch.full([40000], least, dtype=dtype))) == 0

    def test_a_tensor_that_torch_takes_for_dim_is_no_output(self):
        input, one = torch.eye(3).flip(0), torch.tensor(1)
        with pytest.raises(TypeError, match=r"`out` must be given by name.*`dim`"):
            ops.argmax(input, one)
        assert one == 1
        assert ops.argmax(input, out=one) == 2
        assert ops.argmax(input[2], 0, one) == 0
