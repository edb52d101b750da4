import torch

from ops.kernels.sampling.sampling_testing import column, for_each, renormalized
from tests.harness import Given, N, OperatorTest, Refused, T


def probs(*shape):
    return T(*shape, between=(0, 1))


class TestTopKRenormProbs(OperatorTest):
    any_rank = False
    samples = (
        dict(probs=probs(N, 4099), top_k=for_each(torch.int32, 1, 100)),
        dict(probs=probs(N, 7), top_k=3),
        dict(probs=T(N, 700), top_k=500),
        dict(probs=probs(N, 33), top_k=0),
        dict(probs=probs(N, 65), top_k=T(1, dtype=torch.uint8, between=(1, 9))),
        dict(probs=probs(4, 9), top_k=Given([-(2**63), 0, 9, 2**40], torch.int64)),
        dict(probs=probs(N, 0), top_k=1),
    )
    refused = (
        Refused(ValueError, "`probs` must have rank 2", probs=T(8), top_k=1),
        Refused(
            ValueError,
            "`top_k` must be one value or have shape (5,)",
            probs=T(N, 8),
            top_k=Given([1, 2]),
        ),
        Refused(TypeError, "`top_k` must have one of", probs=T(N, 8), top_k=0.9),
    )

    @staticmethod
    def reference(probs, top_k):
        k = column(top_k)
        return renormalized(probs, lambda count, share: (count < k) | (k < 1))

    def test_a_vocabulary(self, op, float_dtype):
        logits = op.values(dict(logits=T(4, 128256)))["logits"]
        top_k = torch.tensor([1, 50, 2048, 100000])
        op.check(dict(probs=logits.softmax(1).to(float_dtype), top_k=top_k))

    def test_ties_stay(self, op):
        values = dict(probs=torch.tensor([[2.0, 1, 4, 2, 0]]) / 9, top_k=2)
        assert op.run(values).tolist() == [[0.25, 0, 0.5, 0.25, 0]]

    def test_long_rows_with_no_limit_or_few_tokens(self, op, float_dtype):
        rows = op.values(dict(probs=probs(5, 50257)), float_dtype)["probs"]
        rows[1, 9:], rows[2], rows[3] = 0, torch.nan, 0.25
        op.check(dict(probs=rows, top_k=torch.tensor([0, 50, 50, 50, 50257])))
