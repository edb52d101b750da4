import torch

from ops.kernels.moe.sorting_testing import SIZES, SortingTests, choices, sort_pairs
from tests.harness import Given, N, OperatorTest, Refused, T


def sample(tokens, top_k, experts, **others):
    given = dict(topk_ids=choices(tokens, top_k, experts), num_experts=experts)
    return given | dict(n=768, k=2048) | others


def _offsets(length):
    return T(length, dtype=torch.int32)


class TestGetCutlassMoeMmData(SortingTests, OperatorTest):
    whole_batch = (
        *("expert_offsets", "problem_sizes1", "problem_sizes2"),
        *("input_permutation", "output_permutation", "blockscale_offsets"),
    )
    samples = (
        sample(N, 4, 60),
        sample(N, 8, 9, is_gated=False, blockscale_offsets=_offsets(10)),
        sample(200, 8, 9, blockscale_offsets=_offsets(10)),
        sample(65, 1, 8, topk_ids=choices(65, 1, 8, torch.int64)),
        sample(32, 2, 8),
        *(sample(*size) for size in SIZES),
    )
    refused = (
        Refused(ValueError, "`n` must be from 0 to", **sample(N, 2, 8, n=2**30)),
        Refused(ValueError, "`k` must be from 0 to", **sample(N, 2, 8, k=-1)),
        Refused(
            ValueError,
            "`blockscale_offsets` must have shape (9,)",
            **sample(N, 2, 8, blockscale_offsets=_offsets(8)),
        ),
    )

    @staticmethod
    def reference(topk_ids, num_experts, n, k, is_gated=True, blockscale_offsets=None):
        *own, strays = sort_pairs(topk_ids, num_experts)
        counts = torch.tensor([0, *map(len, own)])
        real = torch.cat(own)
        rows = torch.full([topk_ids.numel()], len(real))
        rows[real] = torch.arange(len(real))
        swaps = len(rows) <= 64 and blockscale_offsets is None
        sizes = [
            torch.tensor([(a, len(m), b) if swaps else (len(m), a, b) for m in own])
            for a, b in [(2 * n if is_gated else n, k), (k, n)]
        ]
        tokens = torch.cat([real // topk_ids.shape[1], torch.zeros_like(strays)])
        results = [counts.cumsum(0), *sizes, tokens, rows]
        if blockscale_offsets is not None:
            results.append(((counts + 127) // 128 * 128).cumsum(0))
        return tuple(result.int() for result in results)

    def test_padding_gets_a_row_and_a_token_that_exist(self, op):
        ids = Given([[2, -1], [-1, 0], [1, -1]])
        results = op.results(op.values(sample(3, 2, 3, topk_ids=ids)))
        assert results["expert_offsets"].tolist() == [0, 1, 2, 3]
        assert results["output_permutation"].tolist() == [2, 3, 3, 0, 1, 3]
        assert results["input_permutation"].tolist() == [1, 2, 0, 0, 0, 0]
