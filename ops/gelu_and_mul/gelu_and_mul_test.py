import pytest

from ops.kernels.activation import activation_testing as shared
from tests.harness import OperatorTest, native_only


class TestGeluAndMul(OperatorTest):
    is_fused_in_torch = True

    @staticmethod
    def reference(input, approximate="none"):
        gate, up = input.tensor_split(2, dim=-1)
        return shared.gelu(gate, approximate) * up

    @staticmethod
    def magnitude(input, approximate="none"):
        gate, up = input.tensor_split(2, dim=-1)
        return shared.gelu_magnitude(gate, approximate) * up.abs()

    samples = (
        *shared.GATED_SAMPLES,
        *(sample | dict(approximate="tanh") for sample in shared.GATED_SAMPLES[:5]),
    )
    refused = (*shared.GATED_REFUSED, shared.WRONG_APPROXIMATE)

    @pytest.mark.parametrize("approximate", ["none", "tanh"])
    @native_only
    def test_every_gate_that_float16_holds(self, op, float_dtype, approximate):
        shared.check_every_float16(op, float_dtype, gated=True, approximate=approximate)
