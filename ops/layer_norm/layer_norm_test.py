import pytest
import torch

from ops.kernels.norm.norm_testing import FLOATS, WIDTHS, refused_epsilons
from tests.harness import N, Refused, T, native_only
from tests.harness.rowwise import RowwiseTest


def sample(*shape, **others):
    return dict(input=T(*shape), weight=T(shape[-1]), bias=T(shape[-1])) | others


def centered(input):
    once = input - input.mean(-1, keepdim=True)
    return once - once.mean(-1, keepdim=True)


class TestLayerNorm(RowwiseTest):
    is_fused_in_torch = True

    @staticmethod
    def reference(input, weight=1, bias=-0.0, eps=1e-5):
        x = centered(input)
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight + bias

    @classmethod
    def magnitude(cls, input, weight=1, bias=0, eps=1e-5):
        """The mean's error is a share of the deviation, however small the element."""
        normal = cls.reference(input, eps=eps).abs()
        return (normal + normal.mean(-1, keepdim=True)) * abs(weight) + abs(bias)

    @staticmethod
    def of_width(width):
        return [
            sample(N, width),
            dict(input=T(N, width), bias=T(width, dtype=torch.float64)),
        ]

    largest = 1e15  # Where a row's squares overflow, torch's result is arbitrary too.
    samples = (
        sample(N, 4096),
        *(sample(N, width, eps=1e-6) for width in WIDTHS),
        sample(2, 3, 5, 96, eps=0.5),
        dict(input=T(300)),
        dict(input=T(N, 768), weight=T(768)),
        dict(input=T(N, 768), bias=T(768)),
        sample(3, 0),
        *(
            sample(
                N, 1536, weight=T(1536, dtype=dtype), bias=T(1536, dtype=torch.float32)
            )
            for dtype in FLOATS
        ),
    )
    refused = (
        *refused_epsilons("eps", input=T(8)),
        Refused(ValueError, "`input` must have rank 1 or more", input=T()),
        Refused(
            ValueError, "`weight` must have shape (8,)", **sample(2, 8, weight=T(7))
        ),
        Refused(ValueError, "`bias` must have shape (8,)", **sample(2, 8, bias=T(1))),
    )

    @native_only
    def test_rows_far_from_zero_keep_their_digits(self, op, float_dtype):
        op.check(
            op.values(
                sample(N, 5120, input=T(N, 5120, between=(60000, 60500))), float_dtype
            )
        )

    @pytest.mark.parametrize("width", [24, 128, 4096])
    @native_only
    def test_rows_near_and_far_from_zero_side_by_side(self, op, float_dtype, width):
        values = op.values(sample(N, width), float_dtype, rows=40)
        values["input"] += (torch.arange(40)[:, None] * 7 % 40 / 13) ** 3
        op.check(values)
        alone = [op.run(values | {"input": row}) for row in values["input"]]
        assert torch.equal(op.run(values), torch.stack(alone))

    @native_only
    def test_a_mean_whose_squares_overflow(self, op):
        op.check(op.values(sample(N, 4096, input=T(N, 4096, between=(1e18, 1.001e18)))))

    def test_equals_torchs_own(self, op):
        values = op.values()
        torch.testing.assert_close(
            op.run(values),
            torch.nn.functional.layer_norm(**values, normalized_shape=[4096]),
        )
