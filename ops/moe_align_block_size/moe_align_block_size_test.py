import torch

from ops.kernels.moe.sorting_testing import SIZES, SortingTests, choices, sort_pairs
from tests.harness import N, OperatorTest, Refused, T


def sample(tokens, k, experts, block=16, **others):
    given = dict(topk_ids=choices(tokens, k, experts), expert_map=None)
    return given | dict(num_experts=experts, block_size=block) | others


def _map(experts):
    return T(experts, dtype=torch.int32, between=(-1, experts // 2))


def _output(length):
    return T(length, dtype=torch.int32)


class TestMoeAlignBlockSize(SortingTests, OperatorTest):
    whole_batch = ("sorted_token_ids", "experts_ids", "num_tokens_post_pad")
    any_length = ("sorted_token_ids", "experts_ids")
    samples = (
        sample(N, 4, 60, expert_map=_map(60)),
        sample(N, 3, 5, 1, topk_ids=choices(N, 3, 5, torch.int64)),
        *(
            sample(*size, block)
            for size, block in zip(SIZES, [64, 16, 7] * 2, strict=True)
        ),
    )
    refused = (
        Refused(ValueError, "`block_size` must be from 1", **sample(N, 2, 8, 0)),
        Refused(
            ValueError, "`num_experts` must be from 1 to 1024", **sample(N, 2, 1025)
        ),
        Refused(
            ValueError, "must have shape (8,)", **sample(N, 2, 8, expert_map=_map(6))
        ),
        Refused(
            ValueError,
            "`sorted_token_ids` must have shape (122,), got (31,)",
            **sample(1, 2, 8, sorted_token_ids=_output(31)),
        ),
        Refused(
            ValueError,
            "`experts_ids` must have shape (8,), got (1,)",
            **sample(1, 2, 8, experts_ids=_output(1)),
        ),
    )

    @staticmethod
    def reference(topk_ids, expert_map, num_experts, block_size):
        if expert_map is not None:
            known = (topk_ids >= 0) & (topk_ids < num_experts)
            topk_ids = expert_map[topk_ids.where(known, 0)].where(known, -1)
        count = topk_ids.numel()
        pairs = torch.full([count + num_experts * (block_size - 1)], count)
        experts = torch.full([-(-len(pairs) // block_size)], -1)
        used = 0
        for expert, own in enumerate(sort_pairs(topk_ids, num_experts)[:-1]):
            pairs[used * block_size :][: len(own)] = own
            blocks = -(-len(own) // block_size)
            experts[used : used + blocks] = expert
            used += blocks
        return pairs.int(), experts.int(), torch.tensor([used * block_size]).int()

    def test_outputs_as_short_as_the_worst_case_or_longer(self, op):
        values = op.values(sample(1, 2, 8))
        values["topk_ids"][0] = torch.tensor([5, 1])
        for spare in (0, 3):
            lengths = dict(sorted_token_ids=32 + spare, experts_ids=2 + spare)
            outputs = {k: torch.zeros(n, dtype=torch.int32) for k, n in lengths.items()}
            assert [t.tolist() for t in op.run_guarded(values | outputs).values()] == [
                [1] + [2] * 15 + [0] + [2] * (15 + spare),
                [1, 5] + [-1] * spare,
                [32],
            ]
