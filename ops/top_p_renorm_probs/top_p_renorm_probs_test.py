import math

import torch

from ops.kernels.sampling.sampling_testing import column, for_each, renormalized
from tests.harness import Given, N, OperatorTest, Refused, T


def probs(*shape):
    return T(*shape, between=(0, 1))


class TestTopPRenormProbs(OperatorTest):
    any_rank = False
    samples = (
        dict(probs=probs(N, 4099), top_p=for_each(torch.float32, 0, 1)),
        dict(probs=probs(N, 7), top_p=0.6),
        dict(probs=T(N, 700), top_p=0.9),
        dict(probs=probs(N, 33), top_p=1),
        dict(probs=probs(N, 65), top_p=T(dtype=torch.float64, between=(0, 1))),
        dict(probs=probs(4, 9), top_p=Given([-1, 0, 2, math.nan], torch.float16)),
        dict(probs=probs(N, 0), top_p=0.5),
    )
    refused = (
        Refused(ValueError, "`probs` must have rank 2", probs=T(8), top_p=0.5),
        Refused(
            ValueError,
            "`top_p` must be one value or have shape (5,)",
            probs=T(N, 8),
            top_p=T(N, 8),
        ),
    )

    @staticmethod
    def reference(probs, top_p):
        p = column(top_p).float()
        return renormalized(
            probs, lambda count, share: (count == 0) | (share < p) | ~(p < 1)
        )

    def test_a_vocabulary(self, op, float_dtype):
        logits = op.values(dict(logits=T(4, 128256)))["logits"]
        logits[3] = logits[3].sort().values
        top_p = torch.tensor([0.1, 0.9, 0.9999, 0.95])
        op.check(dict(probs=logits.softmax(1).to(float_dtype), top_p=top_p))

    def test_the_tokens_that_just_reach_top_p_and_their_ties_stay(self, op):
        rows = torch.tensor([[2.0, 1, 8, 2, 1, 1, 1]]).expand(2, 7) / 16
        out = op.run(dict(probs=rows, top_p=torch.tensor([0.5, 0.51])))
        expected = [[0, 0, 1, 0, 0, 0, 0], [1 / 6, 0, 2 / 3, 1 / 6, 0, 0, 0]]
        assert torch.equal(out, torch.tensor(expected))

    def test_long_rows_that_are_sparse_flat_or_extreme(self, op, float_dtype):
        rows = op.values(dict(probs=probs(7, 50257)), float_dtype)["probs"]
        info = torch.finfo(float_dtype)
        rows[1, 9:], rows[2], rows[3] = 0, math.nan, 0.25
        rows[4] *= info.max
        rows[5] *= info.tiny
        op.check(dict(probs=rows, top_p=torch.tensor([0.7] * 6 + [1])))
