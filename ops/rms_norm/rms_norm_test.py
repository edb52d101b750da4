import pytest
import torch

from ops.kernels.norm.norm_testing import FLOATS, WIDTHS, refused_epsilons, rms_norm
from tests.harness import N, Refused, T
from tests.harness.rowwise import RowwiseTest


class TestRmsNorm(RowwiseTest):
    reference = rms_norm

    @staticmethod
    def of_width(width):
        return [
            dict(input=T(N, width), weight=weight)
            for weight in (T(width), T(width, dtype=torch.float32), None)
        ]

    samples = (
        dict(input=T(N, 4096), weight=T(4096)),
        *(dict(input=T(N, width), weight=T(width), eps=1e-5) for width in WIDTHS),
        dict(input=T(2, 3, 5, 96), weight=T(96), eps=0.5),
        dict(input=T(300)),
        dict(input=T(N, 2048), weight=None),
        dict(input=T(3, 0), weight=T(0)),
        dict(input=T(N, 3840), weight=T(3840), zero_centered_weight=True),  # Gemma.
        dict(input=T(N, 77), zero_centered_weight=True),
        *(dict(input=T(N, 1536), weight=T(1536, dtype=dtype)) for dtype in FLOATS),
    )
    refused = (
        *refused_epsilons("eps", input=T(8)),
        Refused(ValueError, "`input` must have rank 1 or more", input=T()),
        Refused(
            ValueError, "must have shape (8,), got (7,)", input=T(2, 8), weight=T(7)
        ),
        Refused(
            ValueError, "must have shape (8,), got (1, 8)", input=T(8), weight=T(1, 8)
        ),
        Refused(
            TypeError, "`eps` must be a number or None, got str", input=T(8), eps="1e-5"
        ),
    )

    @pytest.mark.parametrize("eps", [1e-6, 0.25, None])
    def test_equals_torchs_own(self, op, float_dtype, eps):
        values = op.values(dtype=float_dtype)
        values["input"] *= (
            1e-8 if float_dtype == torch.float64 else 1e-4
        )  # So that eps matters.
        expected = torch.nn.functional.rms_norm(
            values["input"], [4096], values["weight"], eps
        )
        torch.testing.assert_close(op.run(values | dict(eps=eps)), expected)
