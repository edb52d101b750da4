import torch

from ops.kernels.moe.routing_testing import SIZES, RoutingTests, bias, choose
from tests.harness import N, OperatorTest, Refused, T


class TestTopkSigmoid(RoutingTests, OperatorTest):
    samples = (
        dict(
            gating_output=T(N, 160),
            e_score_correction_bias=bias(160),
            is_padding=T(N, dtype=torch.bool),
            renormalize=True,
            routed_scaling_factor=2.5,
            topk=8,
        ),
        *(dict(gating_output=T(N, experts), topk=k) for experts, k in SIZES[::2]),
    )
    refused = (
        Refused(
            ValueError,
            "`routed_scaling_factor` must fit in float32",
            gating_output=T(N, 8),
            routed_scaling_factor=1e39,
            topk=2,
        ),
    )

    @staticmethod
    def reference(
        gating_output,
        topk,
        e_score_correction_bias=None,
        routed_scaling_factor=1,
        **others,
    ):
        scores = gating_output.sigmoid()
        chosen = choose(scores, e_score_correction_bias, topk)
        return scores, *chosen, routed_scaling_factor

    @staticmethod
    def plain(logits, topk):
        return dict(gating_output=logits, topk=topk)
