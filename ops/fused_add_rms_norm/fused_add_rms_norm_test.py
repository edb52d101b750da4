import torch

from ops.kernels.norm.norm_testing import FLOATS, WIDTHS, refused_epsilons, rms_norm
from tests.harness import N, Refused, T
from tests.harness.compare import assert_equal, assert_rounds_from
from tests.harness.rowwise import RowwiseTest


def sample(*shape, **others):
    return dict(input=T(*shape), residual=T(*shape), weight=T(shape[-1])) | others


def mixed(dtype, *shape, **others):
    """Returns a sample with a float32 residual."""
    input, residual = T(*shape, dtype=dtype), T(*shape, dtype=torch.float32)
    return sample(*shape, input=input, residual=residual, **others)


class TestFusedAddRmsNorm(RowwiseTest):
    @staticmethod
    def reference(input, residual, weight=None, epsilon=1e-6, **options):
        """`residual` is already the sum."""
        return rms_norm(residual, weight, epsilon, **options)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        total = values["input"] + values["residual"]
        assert_equal(results["residual"], total)
        (exact,) = op.exact(values | dict(residual=total), float_dtype)
        assert results["input"].dtype == values["input"].dtype
        assert_rounds_from(results["input"], exact)

    @staticmethod
    def of_width(width):
        return [sample(N, width)]

    samples = (
        sample(N, 4096),
        *(sample(N, width, epsilon=1e-5) for width in WIDTHS),
        sample(2, 3, 5, 96, epsilon=0.5),
        sample(300, weight=None),
        sample(3, 0),
        sample(N, 3840, zero_centered_weight=True),  # Gemma.
        sample(N, 77, weight=None, zero_centered_weight=True),
        *(mixed(torch.bfloat16, N, width) for width in (128, 768, 4096, 4099, 20480)),
        mixed(
            torch.float16,
            N,
            2880,
            weight=T(2880, dtype=torch.float16),
            zero_centered_weight=True,
        ),
        mixed(torch.float16, N, 77, weight=None),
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
        Refused(
            TypeError,
            "`residual` must have dtype bfloat16 or float32, got float16",
            **mixed(torch.bfloat16, 8) | dict(residual=T(8, dtype=torch.float16)),
        ),
        Refused(
            ValueError,
            "`residual` must have shape (2, 8)",
            **mixed(torch.float16, 2, 8) | dict(residual=T(8, dtype=torch.float32)),
        ),
    )

    def test_sums_near_the_top_of_float16(self, op):
        large = T(N, 4096, between=(-32000, 32000))
        values = op.values(sample(N, 4096, input=large, residual=large), torch.float16)
        results = op.results(values)
        assert results["input"].isfinite().all()
        op.check(values, results)
