import pytest
import torch

from tests.harness import N, OperatorTest, Refused, T

# Heads and hidden sizes of real models, and widths around each kernel's limits.
WIDTHS = [1, 7, 8, 64, 80, 128, 576, 896, 1153, 2304, 3584, 7168, 16384, 32768, 65544]


class TestRmsNorm(OperatorTest):
    @staticmethod
    def reference(input, weight=None, eps=1e-6):
        scaled = input * torch.rsqrt(input.square().mean(-1, keepdim=True) + eps)
        return scaled if weight is None else scaled * weight

    samples = (
        dict(input=T(N, 4096), weight=T(4096)),
        *(dict(input=T(N, width), weight=T(width), eps=1e-5) for width in WIDTHS),
        dict(input=T(2, 3, 5, 96), weight=T(96), eps=0.5),
        dict(input=T(300)),
        dict(input=T(N, 2048), weight=None),
        dict(input=T(3, 0), weight=T(0)),
        *(
            dict(input=T(N, 1536), weight=T(1536, dtype=dtype))
            for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64)
        ),
    )
    refused = (
        Refused(ValueError, "`input` must have rank 1 or more", input=T()),
        Refused(
            ValueError, "must have shape (8,), got (7,)", input=T(2, 8), weight=T(7)
        ),
        Refused(
            ValueError, "must have shape (8,), got (1, 8)", input=T(8), weight=T(1, 8)
        ),
        Refused(TypeError, "`eps` must be a number, got str", input=T(8), eps="1e-5"),
    )

    @pytest.mark.parametrize("eps", [1e-6, 0.25])
    def test_equals_torchs_own(self, op, eps):
        values = op.values()
        expected = torch.nn.functional.rms_norm(
            values["input"], [4096], values["weight"], eps
        )
        torch.testing.assert_close(op.run(values | dict(eps=eps)), expected)
