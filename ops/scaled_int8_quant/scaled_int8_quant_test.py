import torch

from ops.kernels.quantization import quantization_testing as shared
from tests.harness import Given, OperatorTest


class TestScaledInt8Quant(OperatorTest):
    is_exact = True
    samples = shared.SAMPLES
    refused = shared.REFUSED

    @staticmethod
    def reference(input, scale=None):
        scale = shared.largest(input) / 127 if scale is None else scale
        scale = shared.for_each_row(scale, input)
        codes = (input.float() / scale).nan_to_num().round().clamp(-128, 127)
        return codes.to(torch.int8), scale

    def test_ties_round_to_even_and_results_saturate(self, op):
        input = Given([1, 3, 5, -1, -3, 255, 257, -257, -259], torch.float32)
        values = op.values(dict(input=input, scale=Given([2], torch.float32)))
        assert op.results(values)["out"].tolist() == [
            0,
            2,
            2,
            0,
            -2,
            127,
            127,
            -128,
            -128,
        ]
