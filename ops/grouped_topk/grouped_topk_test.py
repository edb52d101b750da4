import math

import torch

from ops.kernels.moe.routing_testing import RoutingTests, bias, choose
from tests.harness import Given, N, OperatorTest, Refused, T


def sample(experts, groups, kept, topk, **others):
    sizes = dict(num_expert_group=groups, topk_group=kept, topk=topk)
    given = dict(scores=T(N, experts), bias=bias(experts), scoring_func=1)
    return given | sizes | others


class TestGroupedTopk(RoutingTests, OperatorTest):
    samples = (
        sample(256, 8, 4, 8, renormalize=True, routed_scaling_factor=2.5),
        sample(160, 8, 3, 6, bias=None, scoring_func=0),
        sample(384, 1, 1, 8, bias=bias(384, torch.float16)),
        sample(8, 4, 2, 4, scores=T(N, 8, between=(0, 1)), scoring_func=0),
        sample(70, 70, 40, 35, renormalize=True),
        sample(1000, 100, 7, 2),
        sample(90, 3, 2, 5),
        sample(512, 8, 3, 6),
    )
    refused = (
        Refused(ValueError, "must divide the 8 experts, got 3", **sample(8, 3, 1, 1)),
        Refused(ValueError, "must divide the 8 experts, got 0", **sample(8, 0, 1, 1)),
        Refused(ValueError, "`topk_group` must be from 1 to 2", **sample(8, 2, 3, 1)),
        Refused(
            ValueError,
            "`routed_scaling_factor` must be finite",
            **sample(8, 2, 1, 1, routed_scaling_factor=math.inf),
        ),
        Refused(ValueError, "`topk` must be from 1 to 4", **sample(8, 2, 1, 5)),
        Refused(
            ValueError, "`scoring_func` must", **sample(8, 2, 1, 1, scoring_func=2)
        ),
    )

    @staticmethod
    def reference(
        scores, bias, num_expert_group, topk_group, topk, scoring_func=0, **others
    ):
        scores = scores.sigmoid() if scoring_func else scores
        chosen = choose(scores, bias, topk, num_expert_group, topk_group)
        return scores, *chosen, others.get("routed_scaling_factor", 1)

    @staticmethod
    def plain(logits, topk):
        return dict(
            scores=logits, bias=None, num_expert_group=1, topk_group=1, topk=topk
        )

    def test_a_group_counts_by_its_two_best_only_with_a_bias(self, op):
        scores = Given([[9, 0, 5, 6, 6, 5]], torch.float32)
        for given, ids in [(None, [0, 1]), (Given([0] * 6, torch.float32), [3, 2])]:
            chosen = sample(6, 3, 1, 2, scores=scores, bias=given, scoring_func=0)
            assert op.results(op.values(chosen))["topk_indices"].tolist() == [ids]

    def test_an_infinite_score_is_last_and_does_not_lift_its_group(self, op):
        scores = Given(
            [[math.inf, 1, 2, 3, 4, 5], [1, 1, 1, math.inf, 4, 5]], torch.float32
        )
        chosen = sample(6, 2, 1, 3, scores=scores, bias=None, scoring_func=0)
        weights, ids = op.results(op.values(chosen)).values()
        assert ids.tolist() == [[5, 4, 3], [5, 4, 3]]
        assert weights.tolist() == [[5, 4, 3], [5, 4, 0]]
