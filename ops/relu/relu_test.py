import torch

from tests.harness import POINTWISE, OperatorTest


class TestRelu(OperatorTest):
    samples = POINTWISE
    is_fused_in_torch = True  # On a GPU, torch turns -0 into 0.

    @staticmethod
    def reference(input):
        return torch.relu(input)
