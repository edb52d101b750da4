import pytest
import torch

from ops.kernels.grouped_gemm.experts_testing import (
    ExpertTests,
    Halving,
    multiply,
    refusals,
    routed,
)
from tests.harness import N, OperatorTest, Refused, T


def sample(tokens, depth, columns, experts, top_k, block, bit=4, group=32, **others):
    per_byte, groups = 8 // bit, max(depth // group, 1)
    weights = dict(
        b_qweight=T(experts, columns, depth // per_byte, dtype=torch.uint8),
        b_scales=Halving(experts, columns, groups),
        b_qzeros=T(experts, -(-columns // per_byte), groups, dtype=torch.uint8),
    )
    sizes = dict(block_size_n=32, block_size_k=64, bit=bit)
    return routed(tokens, depth, experts, top_k, block) | weights | sizes | others


def _refused(error, message, **change):
    return Refused(error, message, **sample(N, 64, 4, 2, 2, 16) | change)


def _dequantized(b_qweight, b_scales, b_qzeros, bit, rounded):
    def unpacked(codes, dim):
        halves = torch.stack([codes & 15, codes >> 4], dim + 1)
        return halves.flatten(dim, dim + 1) if bit == 4 else codes

    codes = unpacked(b_qweight, 2)
    codes = codes.unflatten(2, [b_scales.shape[2], codes.shape[2] // b_scales.shape[2]])
    zeros = 2 ** (bit - 1)
    if b_qzeros is not None:
        zeros = unpacked(b_qzeros, 1)[:, : codes.shape[1], :, None]
    return rounded((codes - zeros) * b_scales[..., None]).flatten(2)


class TestMoeWna16Gemm(ExpertTests, OperatorTest):
    samples = (
        sample(N, 192, 72, 8, 2, 16),
        sample(N, 64, 3, 384, 8, 4, 8, 32, topk_weights=None, b_qzeros=None),
        sample(50, 288, 33, 3, 1, 64, 8, 16),
        sample(30, 2100, 7, 2, 1, 16, 4, 2100, b_qzeros=None),
        sample(N, 6, 3, 2, 2, 128, 4, 2),
        sample(N, 15, 3, 2, 2, 8, 8, 5),
        sample(20, 0, 5, 1, 1, 16),
    )
    long_sums = (sample(N, 2304, 24, 2, 2, 16),)
    refused = (
        *refusals(samples[0]),
        _refused(ValueError, "`bit` must be 4 or 8, got 2", bit=2),
        _refused(ValueError, "groups that divide the 32 bytes", b_scales=T(2, 4, 3)),
        _refused(ValueError, "must have shape (2, 4, 2)", b_scales=T(2, 5, 2)),
        _refused(
            ValueError,
            "`b_qzeros` must have shape (2, 2, 2)",
            b_qzeros=T(2, 4, 2, dtype=torch.uint8),
        ),
        _refused(
            TypeError,
            "`b_scales` must have dtype float32",
            b_scales=T(2, 4, 2, dtype=torch.float16),
        ),
    )

    @staticmethod
    def reference(input, b_qweight, b_scales, b_qzeros, bit, rounded, **routing):
        weight = _dequantized(b_qweight, b_scales, b_qzeros, bit, rounded)
        return multiply(input, weight, **routing)

    @staticmethod
    def magnitude(input, b_qweight, b_scales, b_qzeros, bit, rounded, **routing):
        weight = _dequantized(b_qweight, b_scales, b_qzeros, bit, rounded)
        return multiply(input.abs(), weight.abs(), **routing)

    @staticmethod
    def sized(tokens, depth, columns, experts, top_k, block, bit=4, group=128):
        inexact = dict(
            input=T(tokens, depth),
            b_scales=T(experts, columns, depth // group, between=(-0.02, 0.02)),
        )
        return sample(
            tokens, depth, columns, experts, top_k, block, bit, group, **inexact
        )

    @pytest.mark.parametrize(
        ("bit", "group"), [(4, 32), (4, 64), (4, 128), (4, 512), (8, 16), (8, 1024)]
    )
    def test_other_groups(self, op, float_dtype, bit, group):
        for block, groups in [(16, 5), (48, 3), (128, 7)]:
            given = self.sized(70, groups * group, 150, 3, 2, block, bit, group)
            op.check(op.values(given, float_dtype))
            op.check(op.values(given | dict(b_qzeros=None), float_dtype))
