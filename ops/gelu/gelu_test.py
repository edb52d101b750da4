import pytest
import torch

from ops.kernels.activation import activation_testing as shared
from tests.harness import POINTWISE, OperatorTest, native_only


class TestGelu(OperatorTest):
    is_fused_in_torch = True
    reference = shared.gelu
    magnitude = shared.gelu_magnitude
    samples = (
        *POINTWISE,
        *(sample | dict(approximate="tanh") for sample in POINTWISE[:3]),
    )
    refused = (shared.WRONG_APPROXIMATE,)

    @pytest.mark.parametrize("approximate", ["none", "tanh"])
    @native_only
    def test_every_value_that_float16_holds(self, op, float_dtype, approximate):
        shared.check_every_float16(op, float_dtype, approximate=approximate)

    @pytest.mark.parametrize("approximate", ["none", "tanh"])
    def test_equals_torchs_own(self, op, approximate):
        values = op.values() | dict(approximate=approximate)
        torch.testing.assert_close(op.run(values), torch.nn.functional.gelu(**values))
