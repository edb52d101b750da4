"""The quantizing operators and the GEMM that follows them."""

import pytest
import torch

from infini import ops
from tests.harness import devices
from tests.harness.compare import assert_close


@pytest.mark.parametrize("quantize", [ops.scaled_int8_quant, ops.scaled_fp8_quant])
@pytest.mark.parametrize(
    "target", devices.targets("CutlassScaledMm", ["cpu", devices.GPU], with_aten=True)
)
def test_the_gemm_takes_what_the_quantizers_return(target, quantize):
    device, index, _ = target
    torch.manual_seed(0)
    a, scale_a = quantize(torch.randn(4, 4, 64, device=device))
    weight, scale_b = quantize(torch.randn(16, 64, device=device))

    def gemm(a, scale_a, scale_b):
        return ops.cutlass_scaled_mm(
            a, weight.T, scale_a, scale_b, torch.bfloat16, implementation_index=index
        )

    flat = gemm(a.view(16, 64), scale_a.view(16, 1), scale_b.T).view(4, 4, 16)
    for view in [lambda x: x, lambda x: x.transpose(0, 1), lambda x: x[:, 1:]]:
        assert_close(gemm(view(a), view(scale_a), scale_b), view(flat))


@pytest.mark.parametrize(
    "target", devices.targets("CutlassScaledMm", ["cpu", devices.GPU], with_aten=True)
)
def test_the_gemm_takes_a_scale_for_each_tensor(target):
    device, index, _ = target
    torch.manual_seed(0)
    (a, scale_a), (weight, scale_b) = (
        ops.scaled_fp8_quant(x, use_per_token_if_dynamic=False)
        for x in torch.randint(-2, 3, (2, 16, 64), device=device).float()
    )
    out = ops.cutlass_scaled_mm(
        a, weight.T, scale_a, scale_b, torch.bfloat16, implementation_index=index
    )
    assert_close(out, (a.double() * scale_a) @ (weight.double() * scale_b).T)
