import torch

from ops.kernels.moe.routing_testing import SIZES, RoutingTests, bias, choose
from tests.harness import N, OperatorTest, Refused, T


class TestTopkSoftmax(RoutingTests, OperatorTest):
    samples = (
        dict(gating_output=T(N, 64), bias=bias(64), renormalize=True, topk=6),
        dict(gating_output=T(N, 9), is_padding=T(N, dtype=torch.bool), topk=2),
        dict(gating_output=T(N, 33), bias=bias(33, torch.bfloat16), topk=5),
        *(dict(gating_output=T(N, experts), topk=k) for experts, k in SIZES),
    )
    refused = (
        Refused(TypeError, "`topk` is missing", gating_output=T(N, 8)),
        Refused(
            ValueError, "`topk` must be from 1 to 8", gating_output=T(N, 8), topk=9
        ),
        Refused(
            ValueError, "`topk` must be from 1 to 8", gating_output=T(N, 8), topk=0
        ),
        Refused(ValueError, "1 to 1024 experts", gating_output=T(N, 1025), topk=1),
        Refused(
            ValueError,
            "`bias` must have shape (8,)",
            gating_output=T(N, 8),
            bias=T(7),
            topk=2,
        ),
        Refused(
            ValueError,
            "`is_padding` must have shape (5,)",
            gating_output=T(N, 8),
            is_padding=T(4, dtype=torch.bool),
            topk=2,
        ),
    )

    @staticmethod
    def reference(gating_output, topk, bias=None, **others):
        scores = gating_output.softmax(1)
        return scores, *choose(scores, bias, topk), 1

    @staticmethod
    def plain(logits, topk):
        return dict(gating_output=logits, topk=topk)
