import torch

from ops.kernels.gemm.gemm_testing import Exact
from ops.kernels.grouped_gemm.experts_testing import (
    ExpertTests,
    multiply,
    refusals,
    routed,
)
from tests.harness import N, OperatorTest, Refused, T


def sample(tokens, depth, columns, experts, top_k, block, **others):
    weight = Exact(experts, columns, depth)
    return routed(tokens, depth, experts, top_k, block) | dict(weight=weight) | others


class TestMoeGemm(ExpertTests, OperatorTest):
    uses_amx = True
    samples = (
        sample(N, 192, 72, 8, 2, 16),
        sample(N, 21, 5, 384, 8, 4, topk_weights=None),
        sample(50, 136, 140, 3, 1, 64),
        sample(N, 3, 2, 2, 2, 128),
        sample(20, 0, 5, 1, 1, 16),
        sample(N, 8, 0, 2, 1, 16),
    )
    long_sums = (sample(N, 2304, 24, 2, 2, 16),)
    refused = (
        *refusals(samples[0]),
        Refused(
            TypeError,
            "`weight` must have dtype float32",
            **sample(N, 8, 4, 2, 1, 16, weight=T(2, 4, 8, dtype=torch.float16)),
        ),
    )
    reference = staticmethod(multiply)

    @staticmethod
    def sized(tokens, depth, columns, experts, top_k, block):
        inexact = dict(input=T(tokens, depth), weight=T(experts, columns, depth))
        return sample(tokens, depth, columns, experts, top_k, block, **inexact)
