import torch

from tests.harness import POINTWISE, OperatorTest


class TestRelu(OperatorTest):
    samples = POINTWISE

    @staticmethod
    def reference(input):
        return torch.relu(input)
