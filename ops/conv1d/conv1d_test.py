from ops.kernels.convolution import convolution_testing as shared
from ops.kernels.convolution.convolution_testing import ConvolutionTests, sample
from tests.harness import N, OperatorTest, T


class TestConv1d(ConvolutionTests, OperatorTest):
    samples = (
        sample((N, 16, 70), (24, 16, 3), stride=2, padding=1),
        sample((N, 40, 33), (40, 1, 4), padding=(3,), groups=40),
        sample((5, 30), (7, 5, 4), bias=False, padding="same", dilation=3),
        sample((N, 1, 3), (2, 1, 2), padding="valid"),
    )
    # Whisper's front end.
    large = (
        sample((1, 80, 3000), (384, 80, 3), values=T, padding=1),
        sample((1, 384, 3000), (96, 384, 3), values=T, stride=2, padding=1),
    )
    long_sums = (sample((N, 400, 4), (24, 400, 3)),)
    refused = (*shared.refusals(1), *shared.named_padding_refusals(1))
