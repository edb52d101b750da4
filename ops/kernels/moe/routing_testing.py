"""What the tests of the top-k operators share."""

import math

import pytest
import torch

from tests.harness import N, T
from tests.harness.compare import assert_rounds_from

# The experts and the k of Mixtral, Qwen, DeepSeek and Kimi, and the edges.
SIZES = [(8, 2), (60, 4), (128, 8), (256, 8), (384, 8), (1, 1), (70, 70), (1024, 3)]


def bias(experts, dtype=torch.float32):
    return T(experts, dtype=dtype, between=(-0.2, 0.2))


def _best(keys, count):
    """Returns the places of the largest, and whether rounding could change them."""
    keys = keys.nan_to_num(-math.inf, math.inf, -math.inf)
    falling, places = keys.sort(descending=True, stable=True)
    # Each of the others is compared with the last that is chosen.
    above = falling[:, torch.arange(keys.shape[1] - 1).clamp(max=count - 1)]
    gaps = above - falling[:, 1:]
    is_close = (gaps > 0) & (gaps < 4e-6 * falling[:, 1:].abs().clamp(min=1e-30))
    return places[:, :count], (is_close & gaps.isfinite()).any(1)


def choose(scores, bias, topk, groups=1, kept_groups=1):
    """Returns the ids, and the rows in which keys are too close to tell."""
    scores = scores.where(scores.isfinite(), math.nan)
    keys = scores if bias is None else scores + bias
    keys = keys.nan_to_num(-math.inf, math.inf, -math.inf).unflatten(1, [groups, -1])
    size = keys.shape[2]
    terms = keys.topk(1 if bias is None else min(2, size)).values
    # Equal sums of other terms may round apart, so they are made to differ a little.
    nudge = 1e-9 * (terms[..., 0] - terms[..., -1]).nan_to_num(0, 0, 0)
    kept, unsure = _best(terms.sum(2) + nudge, kept_groups)
    candidates = (kept.sort().values[..., None] * size + torch.arange(size)).flatten(1)
    places, is_close = _best(keys.flatten(1).gather(1, candidates), topk)
    return candidates.gather(1, places), unsure | is_close


class RoutingTests:
    """Comes before `OperatorTest` among the bases of a record.

    Its `reference` returns the scores, the result of `choose`, and the final scale.
    It also has `plain(logits, topk)`, the arguments of a call with no options.
    """

    any_rank = False
    whole_batch = ("token_expert_indices",)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        scores, expected, unsure, scale = op.exact(values, float_dtype)
        weights, ids, *sources = results.values()
        real = ~values.get("is_padding", torch.zeros(len(ids), dtype=torch.bool))
        assert (ids[~real] == -1).all()
        assert torch.equal(ids[real & ~unsure].long(), expected[real & ~unsure])
        assert (ids[real].sort().values.diff() > 0).all()
        chosen = scores.gather(1, ids.long().where(real[:, None], expected))
        chosen = chosen.where(chosen.isfinite(), 0)
        if values.get("renormalize"):
            total = chosen.sum(1, keepdim=True)
            chosen = chosen / total.where(total != 0, 1)
        # A score's exponent is rounded, which matters little beside the largest.
        largest = chosen.abs().amax(1, keepdim=True).expand_as(chosen)
        known = real | ~unsure
        assert weights.dtype == torch.float32
        assert_rounds_from(
            weights[known], chosen[known] * scale, largest[known] * scale
        )
        for source in sources:
            assert torch.equal(source.T.flatten(), torch.arange(ids.numel()).int())

    @pytest.mark.parametrize(("experts", "topk"), SIZES)
    def test_ties_go_to_the_lower_index(self, op, experts, topk):
        values = op.values(self.plain(T(N, experts), topk), rows=3)
        logits = values[op.data[0]]
        logits[0] = 0.5
        logits[1] = torch.tensor([0.0, -0.0]).repeat(experts)[:experts]
        logits[2] = torch.arange(experts) % 2
        odd_first = [*range(1, experts, 2), *range(0, experts, 2)]
        _, ids, *_ = op.results(values).values()
        assert ids.tolist() == [[*range(topk)]] * 2 + [odd_first[:topk]]

    def test_a_row_of_nan_gets_valid_ids_and_no_weight(self, op):
        values = op.values()
        values[op.data[0]][:] = math.nan
        values.pop("is_padding", None)
        weights, ids, *_ = op.results(values).values()
        assert not weights.any()
        assert (ids == torch.arange(ids.shape[1])).all()

    def test_infinite_logits_give_valid_ids_and_finite_weights(self, op):
        values = op.values(self.plain(T(N, 8), 8) | dict(renormalize=True), rows=4)
        logits = values[op.data[0]]
        logits[0, 3], logits[1, 3] = math.inf, -math.inf
        logits[2], logits[3] = math.inf, -math.inf
        weights, ids, *_ = op.results(values).values()
        assert weights.isfinite().all()
        assert (ids.sort().values == torch.arange(8)).all()
        op.check(values)

    @pytest.mark.parametrize("id_dtype", [torch.int64, torch.uint32], ids=str)
    def test_ids_of_other_dtypes(self, op, id_dtype):
        values = op.values()
        name = op.outputs[1]
        expected = op.results(values)[name]
        given = {name: torch.zeros_like(expected, dtype=id_dtype)}
        assert torch.equal(op.results(values | given)[name].int(), expected)
