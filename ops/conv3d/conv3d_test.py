from ops.kernels.convolution import convolution_testing as shared
from ops.kernels.convolution.convolution_testing import ConvolutionTests, sample
from tests.harness import N, OperatorTest, T


class TestConv3d(ConvolutionTests, OperatorTest):
    samples = (
        sample((N, 4, 5, 6, 7), (8, 4, 2, 3, 2), stride=(1, 2, 1), padding=(1, 1, 0)),
        sample((6, 4, 5, 6), (12, 3, 2, 3, 4), bias=False, padding="same", groups=2),
        sample((N, 1, 2, 1, 1), (1, 1, 2, 1, 1), padding="valid"),
    )
    # Qwen2-VL's patch embedding.
    large = (
        sample((64, 3, 2, 14, 14), (320, 3, 2, 14, 14), values=T, stride=(2, 14, 14)),
    )
    long_sums = (sample((N, 3, 2, 14, 14), (24, 3, 2, 14, 14)),)
    refused = (*shared.refusals(3), *shared.named_padding_refusals(3))
