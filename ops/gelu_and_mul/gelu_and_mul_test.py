import pytest

from ops.common import activation_testing as shared
from tests.harness import OperatorTest


class TestGeluAndMul(OperatorTest):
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
    def test_every_gate_that_float16_holds(self, op, float_dtype, approximate):
        shared.check_every_float16(op, float_dtype, gated=True, approximate=approximate)
