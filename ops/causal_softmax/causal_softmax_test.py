import math

import torch

from ops.kernels.softmax import softmax_testing as shared
from tests.harness import N, Refused, T
from tests.harness.compare import assert_same_bits
from tests.harness.rowwise import RowwiseTest


def hidden(input):
    rows, columns = input.shape[-2:]
    return torch.ones(rows, columns, dtype=torch.bool).triu(columns - rows + 1)


class TestCausalSoftmax(RowwiseTest):
    @staticmethod
    def reference(input):
        mask = hidden(input)
        return shared.softmax(input.masked_fill(mask, -math.inf), -1).masked_fill(
            mask, 0
        )

    @classmethod
    def magnitude(cls, input):
        return shared.magnitude(cls.reference(input))

    @staticmethod
    def of_width(width):
        return [dict(input=T(N, 75, width))]

    samples = tuple(
        dict(input=T(*shape))
        for shape in [
            (N, 24, 160),
            (N, 3, 5),
            (136, 136),
            (9, 4),
            (1, 4096),
            (2, 2, 19, 1153),
            (3, 0),
        ]
    )
    refused = (Refused(ValueError, "`input` must have rank 2 or more", input=T(3)),)

    def test_hidden_columns_may_hold_anything(self, op, float_dtype):
        for sample in op.samples:
            input = op.values(sample, float_dtype)["input"]
            assert_same_bits(
                op.run(dict(input=input.masked_fill(hidden(input), math.nan))),
                op.run(dict(input=input)),
            )
