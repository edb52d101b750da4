import torch

from ops.kernels.convolution import convolution_testing as shared
from ops.kernels.convolution.convolution_testing import ConvolutionTests, sample
from tests.harness import N, OperatorTest, T, native_only


class TestConv2d(ConvolutionTests, OperatorTest):
    samples = (
        sample((N, 8, 11, 13), (16, 8, 3, 3), padding=1),
        sample((N, 12, 9, 8), (24, 1, 3, 5), stride=(2, 1), padding=(0, 4), groups=12),
        sample((3, 10, 7), (70, 3, 2, 4), bias=False, padding="same", dilation=(3, 1)),
        sample((N, 1, 1, 2), (1, 1, 1, 1), padding="valid"),
    )
    # A ViT's patch embedding, and ResNet's stem and one of its layers.
    large = (
        sample((1, 3, 224, 224), (192, 3, 16, 16), values=T, stride=16),
        sample((1, 3, 112, 112), (64, 3, 7, 7), values=T, stride=2, padding=3),
        sample((3, 64, 28, 28), (64, 64, 3, 3), values=T, padding=1),
    )
    long_sums = (sample((N, 128, 3, 4), (24, 128, 3, 3)),)
    refused = (*shared.refusals(2), *shared.named_padding_refusals(2))

    @native_only
    def test_an_input_that_is_all_padding(self, op, float_dtype):
        values = op.values(sample((1, 8, 0, 5), (8, 8, 1, 1), padding=1), float_dtype)
        assert torch.equal(
            op.run(values)[0], values["bias"][:, None, None].expand(8, 2, 7)
        )

    def test_channels_last(self, op, float_dtype):
        arguments = op.with_outputs(values := op.values(dtype=float_dtype))
        for name in ["input", "weight", "out"]:
            arguments[name] = arguments[name].contiguous(
                memory_format=torch.channels_last
            )
        op.assert_alike(op.invoke(arguments), op.results(values))
