import torch

from ops.kernels.norm.norm_testing import FLOATS, WIDTHS, refused_epsilons, rms_norm
from tests.harness import N, Refused, T
from tests.harness.rowwise import RowwiseTest


def sample(*shape, **others):
    return dict(input=T(*shape), residual=T(*shape), weight=T(shape[-1])) | others


class TestFusedAddRmsNorm(RowwiseTest):
    @staticmethod
    def reference(input, residual, weight=None, epsilon=1e-6, *, rounded):
        total = rounded(input + residual)
        return rms_norm(total, weight, epsilon), total

    @staticmethod
    def of_width(width):
        return [sample(N, width)]

    samples = (
        sample(N, 4096),
        *(sample(N, width, epsilon=1e-5) for width in WIDTHS),
        sample(2, 3, 5, 96, epsilon=0.5),
        sample(300, weight=None),
        sample(3, 0),
        *(sample(N, 1536, weight=T(1536, dtype=dtype)) for dtype in FLOATS),
    )
    refused = (
        *refused_epsilons("epsilon", **sample(2, 8)),
        Refused(
            ValueError, "`input` must have rank 1 or more", input=T(), residual=T()
        ),
        Refused(
            ValueError, "`weight` must have shape (8,)", **sample(2, 8, weight=T(7))
        ),
        Refused(
            ValueError,
            "`residual` must have shape (2, 8)",
            **sample(2, 8, residual=T(8)),
        ),
        Refused(
            TypeError,
            "`residual` must have dtype float32",
            **sample(8, residual=T(8, dtype=torch.float16)),
        ),
    )

    def test_sums_near_the_top_of_float16(self, op):
        large = T(N, 4096, between=(-32000, 32000))
        values = op.values(sample(N, 4096, input=large, residual=large), torch.float16)
        results = op.results(values)
        assert results["input"].isfinite().all()
        op.check(values, results)
