import math

import pytest
import torch

from infini import ops
from ops.kernels.gemm.gemm_testing import Exact, GemmTests
from tests.harness import N, OperatorTest, Refused, T, native_only


class TestGemm(GemmTests, OperatorTest):
    any_rank = False
    samples = (
        dict(a=Exact(N, 96), b=Exact(96, 104), c=Exact(N, 104), alpha=0.5, beta=2.0),
        dict(a=Exact(N, 3), b=Exact(2, 3), trans_b=1, beta=7.0),
        dict(a=Exact(3, 45, 20), b=Exact(3, 70, 45), c=Exact(70), trans_a=1, trans_b=1),
        dict(a=Exact(45, 20), b=Exact(2, 45, 9), c=Exact(20, 1), trans_a=-1, trans_b=0),
        dict(a=Exact(N, 16, 32), b=Exact(32, 48), c=Exact(48), alpha=4.0, beta=0.25),
        dict(a=Exact(12, 0), b=Exact(0, 10), c=Exact(), beta=3.0),
    )
    long_sums = (
        dict(a=Exact(N, 2304), b=Exact(96, 2304), c=Exact(N, 96), trans_b=1, beta=0.5),
    )
    refused = (
        Refused(ValueError, "`a` must have rank 2 or 3", a=T(3), b=T(3, 2)),
        Refused(ValueError, "`b` must have rank 2 or 3", a=T(2, 3), b=T(1, 1, 3, 2)),
        Refused(
            ValueError, "shapes (3, 2) and (3, 4)", a=T(2, 3), b=T(3, 4), trans_a=1
        ),
        Refused(ValueError, "must broadcast", a=T(2, 2, 3), b=T(3, 3, 4)),
        Refused(ValueError, "`c` must broadcast", a=T(2, 3), b=T(3, 4), c=T(1, 2, 4)),
        Refused(ValueError, "`alpha` must fit", a=T(2, 3), b=T(3, 4), alpha=1e300),
    )

    @staticmethod
    def reference(a, b, c=None, alpha=1, beta=1, trans_a=0, trans_b=0):
        product = (a.mT if trans_a else a) @ (b.mT if trans_b else b)
        alpha = alpha if a.numel() else 1  # As in torch, no term meets a NaN then.
        return alpha * product + (0 if c is None else beta * c)

    @staticmethod
    def factors(a, b):
        return dict(a=a, b=b)

    def test_a_term_whose_factor_is_zero_is_not_read(self, op):
        for rows in (2, 40):
            values = op.values(rows=rows)
            nan = {k: torch.full_like(values[k], math.nan) for k in "ac"}
            without_c = op.run(values | {"c": nan["c"], "beta": 0.0})
            assert torch.equal(without_c, 0.5 * values["a"] @ values["b"])
            only_c = op.run(values | {"a": nan["a"], "alpha": 0.0})
            assert torch.equal(only_c, 2 * values["c"])

    def test_factors_may_be_negative_and_stay_out_of_the_cache(self, op):
        op.op_class.clear_cache()
        for alpha, beta in [(-1.5, 0.3), (0.1, -1.0), (1.0, 1.0)]:
            op.check(op.values() | {"alpha": alpha, "beta": beta})
        assert op.op_class.cache_size() == 1

    @pytest.mark.parametrize("in_place", [False, True])
    @native_only
    def test_any_factors_round_once(self, op, float_dtype, in_place):
        for rows, depth in [(70, 192), (1, 1040), (5, 1040)]:
            sample = dict(a=T(rows, depth), b=T(200, depth), c=T(rows, 200), trans_b=1)
            for alpha, beta in [(1.0, 1.0), (0.3, 1 + 1e-9), (1.0, -1.0), (-1.5, 0.3)]:
                values = op.values(sample, float_dtype) | dict(alpha=alpha, beta=beta)
                arguments = op.on_device(values)
                output = {"y": arguments["c"]} if in_place else {}
                op.check(values, op.invoke(arguments | output))

    def test_the_third_argument_is_the_output_unless_that_is_named(self):
        a, b, third = torch.ones(2, 3), torch.ones(3, 2), torch.ones(2, 2)
        assert ops.gemm(a, b, third, y=torch.empty(2, 2)).tolist() == [[4, 4]] * 2
        with pytest.raises(TypeError, match="argument 3 could be `c` or `y`"):
            ops.gemm(a, b, third, beta=1.0)
        assert ops.gemm(a, b, third, implementation_index=0) is third
        assert third.tolist() == [[3, 3]] * 2
