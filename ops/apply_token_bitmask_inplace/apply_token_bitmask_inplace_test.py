import math

import torch

from tests.harness import Given, N, OperatorTest, Refused, T


def words(*shape):
    return T(*shape, dtype=torch.int32)


class TestApplyTokenBitmaskInplace(OperatorTest):
    is_exact = True
    any_rank = False
    samples = (
        dict(logits=T(N, 4099), bitmask=words(N, 129)),
        dict(logits=T(6, 1100), bitmask=words(4, 35), indices=Given([3, -1, 0, 3])),
        dict(logits=T(N, 7), bitmask=words(N, 2)),
        dict(logits=T(N, 100), bitmask=words(N, 2)),
        dict(logits=T(N, 128), bitmask=words(N, 4), vocab_size=77),
        dict(logits=T(2051), bitmask=words(1, 65)),
        dict(logits=T(3, 40), bitmask=words(2), indices=Given([0], torch.int64)),
        dict(logits=T(3, 40), bitmask=words(3, 2), indices=Given([])),
        dict(logits=T(N, 0), bitmask=words(N, 0)),
    )
    refused = (
        Refused(
            ValueError, "`logits` must have rank 1 or 2", logits=T(), bitmask=words(1)
        ),
        Refused(
            ValueError,
            "`bitmask` must have the 5 rows of `logits`",
            logits=T(N, 32),
            bitmask=words(1),
        ),
        *(
            Refused(
                ValueError,
                f"`vocab_size` must be from 0 to {most}",
                logits=T(tokens),
                bitmask=words(2),
                vocab_size=most + 1,
            )
            for tokens, most in [(40, 40), (70, 64)]
        ),
        Refused(
            ValueError,
            "`indices` must have rank 1",
            logits=T(N, 32),
            bitmask=words(N, 1),
            indices=Given(0),
        ),
    )

    @staticmethod
    def has_separate_rows(op, sample):
        return sample["logits"].batched

    @staticmethod
    def reference(logits, bitmask, indices=None, vocab_size=None):
        x, bitmask = torch.atleast_2d(logits, bitmask)
        if vocab_size is None:
            vocab_size = min(x.shape[1], 32 * bitmask.shape[1])
        rows = torch.arange(len(x)) if indices is None else indices[indices >= 0]
        t = torch.arange(vocab_size)
        is_allowed = (bitmask[rows][:, t // 32] >> t % 32) & 1 == 1
        x[rows, :vocab_size] = torch.where(is_allowed, x[rows, :vocab_size], -math.inf)
        return logits

    def test_a_vocabulary_that_is_mostly_allowed_or_forbidden(self, op, dtype):
        for rows in (3, 40):
            values = op.values(
                dict(logits=T(N, 32064), bitmask=words(N, 1002)), dtype, rows
            )
            bitmask = values["bitmask"]
            bitmask[0, 5:], bitmask[1, :-5] = 0, -1
            op.check(values)

    def test_a_row_out_of_range(self, op):
        values = op.values(dict(logits=T(6, 40), bitmask=words(4, 2)))
        expected = op.run(values | dict(indices=torch.tensor([1])))
        for stray in (4, 6, -2, 2**32, -(2**63)):
            values["indices"] = torch.tensor([1, stray])
            if op.device == "cpu":
                op.assert_refused(IndexError, "`indices` must hold indexes", values)
            else:
                assert torch.equal(op.run(values), expected)
