import math

import pytest
import torch

from tests.harness import N, OperatorTest, Refused, T
from tests.harness.compare import assert_equal
from tests.harness.devices import ATEN, native_only


class TestTopk(OperatorTest):
    is_exact = True
    samples = (
        dict(input=T(N, 4099), k=20),
        dict(input=T(N, 700), k=300, largest=False),
        dict(input=T(N, 7), k=7),
        dict(input=T(300, 9, between=(0, 3)), k=5, dim=0),
        dict(input=T(N, 130, 3), k=8, dim=-2, sorted=False),
        dict(input=T(N, 65), k=1, dim=1, largest=False),
        dict(input=T(N, 8, between=(0, 3)), k=2, sorted=False),
        dict(input=T(N, 5), k=0),
        dict(input=T(2, 9000, between=(0, 50)), k=2500),
        dict(input=T(), k=1),
        dict(input=T(3, 0), k=2, dim=0),
    )
    refused = (
        Refused(IndexError, "`dim` must be from -1 to 0", input=T(3), k=1, dim=1),
        Refused(ValueError, "`k` must be from 0 to 3, got 4", input=T(9, 3), k=4),
        Refused(ValueError, "`k` must be from 0 to 3, got -1", input=T(3), k=-1),
    )

    @staticmethod
    def reference(input, k, dim=-1, largest=True, sorted=True):
        ranked = input.sort(dim=dim, descending=largest, stable=True)
        return tuple(x.narrow(dim, 0, k) if x.dim() else x for x in ranked)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        found, expected = tuple(results.values()), op.exact(values)
        dim = values.get("dim", -1)
        if op.implementation == ATEN:
            top, indices = found
            assert_equal(top, values["input"].gather(dim, indices))
            assert not top.dim() or indices.sort(dim)[0].diff(dim=dim).all()
            if not values.get("sorted", True):
                top = top.sort(dim, values.get("largest", True))[0]
            return torch.testing.assert_close(
                top, expected[0], rtol=0, atol=0, equal_nan=True
            )
        if not values.get("sorted", True):
            found, expected = (
                [x.gather(dim, pair[1].argsort(dim)) for x in pair]
                for pair in (found, expected)
            )
        for result, wanted in zip(found, expected, strict=True):
            assert_equal(result, wanted)

    @pytest.mark.parametrize("k", [1, 50, 2048, 40000])
    def test_a_vocabulary(self, op, float_dtype, k):
        input = op.values(dict(input=T(3, 50257)), float_dtype)["input"]
        input[1] = input[1].sort().values
        input[2, 30:] = -math.inf
        op.check(dict(input=input, k=k))

    @pytest.mark.parametrize("largest", [True, False])
    @pytest.mark.parametrize("k", [3, 150, 550])
    def test_all_nans_tie_and_so_do_both_zeros(self, op, float_dtype, largest, k):
        kinds = [0.0, -math.nan, -math.inf, -0.0, math.nan, math.inf, 0.0]
        input = torch.tensor(kinds * 100, dtype=float_dtype)
        op.check(dict(input=input, k=k, largest=largest))

    @pytest.mark.parametrize("largest", [True, False])
    @pytest.mark.parametrize("k", [1, 129, 2048, 2049])
    def test_long_rows_of_few_values(self, op, dtype, largest, k):
        input = op.values(dict(input=T(4, 131072, between=(0, 100))), dtype)["input"]
        input[1] = 7
        input[2, :-500] = 0 if largest else 100
        input[3] = input[3].sort().values // 20
        op.check(dict(input=input, k=k, largest=largest))

    @pytest.mark.parametrize("rows", [1, 8, 9])
    @pytest.mark.parametrize("k", [200, 2048])
    def test_a_long_context(self, op, float_dtype, rows, k):
        op.check(op.values(dict(input=T(N, 70004), k=k), float_dtype, rows))

    @native_only
    def test_a_gpu_refuses_a_row_of_more_than_2_to_the_30(self, gpu_op):
        input = torch.zeros(1, device=gpu_op.device).expand(2**30 + 1)
        with pytest.raises(NotImplementedError, match=r"at most 2\^30 elements"):
            gpu_op(input=input, k=1)
