import torch

from tests.harness import POINTWISE, OperatorTest, Refused, T


class TestSwiglu(OperatorTest):
    @staticmethod
    def reference(input, gate):
        return input * torch.nn.functional.silu(gate)

    samples = tuple(sample | dict(gate=sample["input"]) for sample in POINTWISE)
    refused = (
        Refused(ValueError, "`gate` must have shape (2, 3)", input=T(2, 3), gate=T(3)),
        Refused(
            TypeError,
            "`gate` must have dtype float32",
            input=T(3),
            gate=T(3, dtype=torch.float16),
        ),
    )
