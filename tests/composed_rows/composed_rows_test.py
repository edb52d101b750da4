import pytest
import torch
from torch.testing import assert_close

from infini import ops
from tests.harness.devices import GPU, NEEDS_GPU


@pytest.mark.parametrize("device", ["cpu", pytest.param(GPU, marks=NEEDS_GPU)])
@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize(
    "shape", [(1, 4096), (300, 7168), (37, 77), (3, 70001), (5, 8)]
)
def test_it_equals_the_three_steps(shape, step, device):
    torch.manual_seed(0)
    rows, width = shape
    wide = torch.randn(3, rows, width * step, device=device).bfloat16()
    input, residual, weights = wide[..., ::step]
    out, scale, total = ops.composed_rows(input, residual, weights[0])

    assert total.equal(input + residual)
    normed = torch.rms_norm(total.double(), [width], weights[0].double(), 1e-6)
    assert_close(scale, (normed.abs().amax(-1, keepdim=True) / 127).float())
    # Only a quotient within float32's error of a tie may round the other way.
    assert (out - normed / scale).abs().max() < 0.501
