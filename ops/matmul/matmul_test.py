import torch

from ops.kernels.gemm.gemm_testing import Exact, GemmTests
from tests.harness import N, OperatorTest, Refused, T


def _sample(input, other):
    return dict(input=Exact(*input), other=Exact(*other))


class TestMatmul(GemmTests, OperatorTest):
    samples = (
        _sample((N, 12, 40), (N, 40, 24)),
        _sample((N, 3), (3, 2)),
        _sample((N, 160), (160, 200)),
        _sample((2, 1, 3, 19, 33), (4, 1, 33, 70)),
        _sample((10, 64), (3, 64, 130)),
        _sample((77,), (77,)),
        _sample((77,), (2, 3, 77, 21)),
        _sample((2, 3, 21, 77), (77,)),
        _sample((3, 20, 0), (0, 30)),
        _sample((0, 2, 5), (1, 5, 3)),
    )
    long_sums = (
        _sample((N, 2304), (2304, 96)),
        _sample((N, 2, 1100), (N, 1100, 9)),
    )
    refused = (
        Refused(ValueError, "`other` must have rank 1", input=T(3), other=T()),
        Refused(ValueError, "a column for each row", input=T(2, 3), other=T(2, 3)),
        Refused(ValueError, "a column for each row", input=T(2, 3), other=T(1)),
        Refused(ValueError, "must broadcast", input=T(2, 3, 4), other=T(3, 4, 5)),
        Refused(
            TypeError,
            "`other` must have dtype float32",
            input=T(2, 3),
            other=T(3, 2, dtype=torch.bfloat16),
        ),
    )

    @staticmethod
    def reference(input, other):
        return torch.matmul(input, other)

    @staticmethod
    def factors(a, b):
        return dict(input=a, other=b)
