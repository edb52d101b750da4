import math

import torch

from tests.harness import Given, N, OperatorTest, Refused, T


def _ids(k, experts, dtype=torch.int32):
    return T(N, k, dtype=dtype, between=(-1, experts))


_MAP = Given([0, -1, 1, -1, 2, 3])


class TestMoeSum(OperatorTest):
    any_rank = False
    largest = 2.0**100  # Beyond it, the order of summing decides what overflows.
    samples = (
        dict(input=T(N, 2, 4096)),
        dict(input=T(N, 8, 7168), topk_ids=_ids(8, 6), expert_map=_MAP),
        dict(input=T(N, 5, 1027), topk_ids=_ids(5, 384, torch.int64)),
        dict(input=T(N, 1, 3)),
        dict(input=T(N, 13, 77)),
        dict(input=T(N, 0, 8)),
        dict(input=T(N, 2, 0)),
    )
    refused = (
        Refused(
            ValueError, "must have shape (5, 2)", input=T(N, 2, 4), topk_ids=_ids(3, 8)
        ),
        Refused(ValueError, "needs `topk_ids`", input=T(N, 2, 4), expert_map=_MAP),
    )

    @staticmethod
    def reference(input, topk_ids=None, expert_map=None):
        if expert_map is not None:
            known = (topk_ids >= 0) & (topk_ids < len(expert_map))
            topk_ids = expert_map[topk_ids.where(known, 0)].where(known, -1)
        if topk_ids is not None:
            input = input.where(topk_ids[..., None] >= 0, 0)
        return input.sum(1)

    @classmethod
    def magnitude(cls, input, **others):
        """Each term may add half an epsilon, and the harness allows 8 epsilons."""
        return cls.reference(input.abs(), **others) * max(1, input.shape[1] / 16)

    def test_a_result_that_is_skipped_may_hold_anything(self, op):
        values = op.values(self.samples[1])
        expected = op.run(values)
        ids = values["topk_ids"]
        values["input"][(ids < 0) | (values["expert_map"][ids] < 0)] = math.nan
        assert torch.equal(op.run(values), expected)

    def test_an_id_past_the_map(self, op):
        values = op.values(self.samples[1])
        values["topk_ids"][2, 3] = 6
        if op.device == "cpu":
            op.assert_refused(
                IndexError, "`topk_ids` must hold indexes below 6", values
            )
        else:
            op.check(values)
