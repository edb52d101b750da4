import itertools

import torch

from ops.kernels.convolution.convolution_testing import (
    ConvolutionTests,
    refusals,
    sample,
)
from tests.harness import N, OperatorTest, Refused, T, native_only


def _transposed(input, weight, **options):
    return sample(input, weight, transposed=True, **options)


class TestConvolution(ConvolutionTests, OperatorTest):
    samples = (
        sample((N, 6, 9, 10), (16, 3, 3, 2), stride=(2, 1), padding=(1, 2), groups=2),
        _transposed((N, 6, 7, 5), (6, 5, 4, 3), stride=(2, 3), padding=1, groups=2),
        _transposed((N, 8, 21), (8, 9, 5), stride=4, dilation=6, output_padding=5),
        _transposed((2, 3, 3, 4, 5), (3, 2, 2, 1, 3), bias=False, stride=(3, 2, 1)),
        sample((2, 3, 5, 6, 7), (7, 3, 2, 3, 1), padding=(1, 0, 2), dilation=2),
        sample((N, 1, 2), (1, 1, 2), bias=False),
    )
    large = (
        _transposed((1, 512, 100), (512, 256, 16), values=T, stride=8, padding=4),
        _transposed((2, 64, 30, 30), (64, 32, 2, 2), values=T, stride=2),
        sample((2, 48, 5, 6, 7), (300, 24, 2, 3, 2), padding=1, dilation=2, groups=2),
    )
    long_sums = (_transposed((N, 600, 2), (600, 9, 4), stride=2),)
    refused = (
        *refusals(2),
        Refused(ValueError, "`input` must have rank 3", **sample((4, 6), (2, 4, 3))),
        Refused(
            ValueError,
            "`output_padding` must be less than",
            **_transposed((N, 4, 6), (4, 2, 3), stride=2, output_padding=2),
        ),
    )

    @native_only
    def test_each_way_that_taps_meet_a_stride(self, op):
        for taps, stride, dilation, padding in itertools.product(
            [1, 2, 5], [1, 2, 3, 6], [1, 2, 3, 4], [0, 3]
        ):
            options = dict(stride=stride, dilation=dilation, padding=padding)
            op.check(op.values(sample((2, 2, 19), (5, 2, taps), **options)))
            options["output_padding"] = max(stride, dilation) - 1
            op.check(op.values(_transposed((2, 2, 19), (2, 5, taps), **options)))

    def test_no_channels_leave_the_bias(self, op):
        values = op.values(sample((2, 0, 4), (5, 0, 3)))
        assert torch.equal(op.run(values), values["bias"][:, None].expand(2, 5, 2))
