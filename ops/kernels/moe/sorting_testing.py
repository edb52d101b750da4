"""What the tests of the operators that sort by expert share."""

import torch

from tests.harness import N, T

# Tokens, k and experts. With few tokens, most experts are empty.
SIZES = [(N, 2, 8), (1, 8, 384), (33, 1, 1), (300, 8, 256), (2, 0, 4), (700, 6, 1024)]


def choices(tokens, k, experts, dtype=torch.int32):
    """Some are -1, as those of padding are."""
    return T(tokens, k, dtype=dtype, between=(-1, experts))


def sort_pairs(topk_ids, experts):
    """Returns the pairs of each expert, and then those of none."""
    ids = topk_ids.flatten()
    ids = ids.where((ids >= 0) & (ids < experts), experts)
    return ids.argsort(stable=True).split(ids.bincount(minlength=experts + 1).tolist())


class SortingTests:
    """Comes before `OperatorTest` among the bases of a record."""

    is_exact = True
    any_rank = False

    def test_an_id_past_the_experts(self, op):
        values = op.values()
        values["topk_ids"][2, 1] = values["num_experts"]
        if op.device == "cpu":
            op.assert_refused(IndexError, "`topk_ids` must hold indexes below", values)
        else:
            op.check(values, op.run_guarded(values))

    def test_a_long_batch(self, op):
        values = op.values(rows=4300)
        for layout in ["contiguous", "unaligned", "packed"]:
            op.check(values, op.run_guarded(values, layouts=dict(topk_ids=layout)))

    def test_all_tokens_choose_one_expert(self, op):
        values = op.values(rows=3000)
        values["topk_ids"][:] = 3
        op.check(values, op.run_guarded(values))
