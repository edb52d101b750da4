import math

import pytest
import torch

from ops.kernels.sampling.sampling_testing import (
    as_probs,
    assert_distributed_as,
    for_each,
)
from tests.harness import N, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits

ACCEPTED = "maybe_output_accepted_token_num"
EMITTED = "maybe_output_emitted_draft_token_num"
DRAWS = 40000


def sample(drafts, tokens, dtype=torch.int32, **others):
    return (
        dict(
            draft_probs=T(N, drafts, tokens, between=(0, 1)),
            draft_token_ids=T(N, drafts, dtype=dtype, between=(-1, tokens)),
            target_probs=T(N, drafts + 1, tokens, between=(0, 1)),
            seed=1,
        )
        | others
    )


def repeated(q, ids, p, **others):
    """Returns a call whose rows differ only in their drafts."""
    return (
        dict(
            draft_probs=q.expand(len(ids), -1, -1),
            draft_token_ids=ids,
            target_probs=p.expand(len(ids), -1, -1),
            seed=1,
        )
        | others
    )


def distributions(steps, tokens, seed):
    """Each has a token that it never gives."""
    generator = torch.Generator().manual_seed(seed)
    logits = torch.randn(steps, tokens, generator=generator)
    logits[:, seed] = -math.inf
    return logits.softmax(1)


def drawn(q):
    generator = torch.Generator().manual_seed(0)
    return q.multinomial(DRAWS, replacement=True, generator=generator).T.contiguous()


class TestChainSpeculativeSampling(OperatorTest):
    any_rank = False
    samples = (
        sample(
            3,
            1100,
            seed=for_each(torch.int64, 0, 2**62),
            **{
                ACCEPTED: for_each(torch.int32, 0, 9),
                EMITTED: for_each(torch.int32, 0, 9),
            },
        ),
        sample(5, 7, torch.int64, offset=5, deterministic=False),
        sample(1, 1, **{EMITTED: for_each(torch.int64, 0, 9)}),
        sample(2, 33, target_probs=T(N, 3, 33, dtype=torch.float32)),
        sample(0, 40, offset=for_each(torch.int64, 0, 9)),
    )
    refused = tuple(
        Refused(ValueError, message, **sample(2, 8) | wrong)
        for message, wrong in [
            ("`draft_probs` must have rank 3", dict(draft_probs=T(N, 8))),
            ("`draft_probs` must have a token", dict(draft_probs=T(N, 2, 0))),
            ("`draft_token_ids` must have shape (5, 3)", dict(draft_probs=T(N, 3, 8))),
            ("`target_probs` must have shape (5, 3, 8)", dict(target_probs=T(N, 2, 8))),
            (f"`{EMITTED}` must have shape (5,)", {EMITTED: T(4, dtype=torch.int32)}),
            ("`seed` must be one value or have", dict(seed=T(4, dtype=torch.int64))),
        ]
    )

    @staticmethod
    def has_separate_rows(op, sample):
        return getattr(sample["seed"], "batched", False)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        """Asserts that the results are possible. The tests below check how often."""
        out, ids = results["out"], values["draft_token_ids"]
        p = as_probs(values["target_probs"])
        assert (out.dtype, out.shape) == (ids.dtype, p.shape[:2])
        # A draft of -1 in the bonus token's place makes all steps alike.
        ids = torch.nn.functional.pad(ids.long(), (0, 1), value=-1)
        q = torch.nn.functional.pad(as_probs(values["draft_probs"]), (0, 0, 0, 1))
        of_p, of_q = (x.gather(2, ids.clamp(min=0)[..., None])[..., 0] for x in (p, q))
        may_pass = (ids >= 0) & (of_p > 0)
        must_pass = may_pass & (of_p >= of_q)

        emitted = (out >= 0).sum(1) - 1
        steps, last = torch.arange(out.shape[1]), (torch.arange(len(out)), emitted)
        later = steps > emitted[:, None]
        assert (may_pass & (out == ids))[steps < emitted[:, None]].all()
        assert (out[later] == -1).all() and not must_pass[last].any()
        rest = (p[last] - q[last] * (ids[last][:, None] >= 0)).clamp(min=0)
        weights = torch.where(rest.any(1, keepdim=True), rest, p[last])
        weights[:, 0] += ~weights.any(1)
        assert (weights.gather(1, out[last].long()[:, None]) > 0).all()

        if EMITTED in results:
            assert torch.equal((results[EMITTED] - values[EMITTED]).long(), emitted)
        if ACCEPTED in results:
            further = results[ACCEPTED] - values[ACCEPTED] - emitted
            assert ((must_pass & later).sum(1) <= further).all()
            assert (further <= (may_pass & later).sum(1)).all()

    @pytest.mark.parametrize("seed", [1, torch.arange(DRAWS)], ids=["one", "each"])
    def test_keeps_the_targets_distribution(self, op, seed):
        q, p = distributions(3, 12, seed=1), distributions(4, 12, seed=2)
        ids = drawn(q)
        ids[::3, 2] = ids[::7, 1:] = -1
        out = op.run(repeated(q, ids, p, seed=seed))
        for step in range(4):
            assert_distributed_as(out[out[:, step] >= 0, step], p[step].double())
        # A token must not depend on the one before it either.
        pairs = out[out[:, 1] >= 0]
        first = torch.minimum(p[0], q[0]).double()
        joint = (first / first.sum()).outer(p[1].double())
        assert_distributed_as(pairs[:, 0] * 12 + pairs[:, 1], joint.view(-1))

    def test_keeps_the_targets_distribution_in_a_vocabulary(self, op, float_dtype):
        # In sixteenths, which every dtype holds exactly.
        places = torch.tensor([0, 3, 511, 512, 4100, 16384, 20000, 20001, 32063])
        q, p = (torch.zeros(steps, 32064, dtype=float_dtype) for steps in (1, 2))
        q[:, places] = torch.tensor([4, 0, 1, 1, 2, 5, 0, 2, 1]).to(q) / 16
        p[:, places] = torch.tensor([1, 2, 3, 0, 2, 1, 2, 3, 2]).to(p) / 16
        values = op.on_device(dict(q=q, ids=drawn(q.float())[:8000], p=p))
        out = op(**repeated(**values)).cpu()
        for step in range(2):
            assert_distributed_as(out[out[:, step] >= 0, step], p[step].double())

    def test_a_chain_of_more_drafts_than_a_warp_has_lanes(self, op):
        values = op.values(sample(150, 5, **{EMITTED: for_each(torch.int32, 0, 9)}))
        values["draft_token_ids"].clamp_(min=0)
        values["draft_probs"][:, :100] = 0
        op.check(values)

    def test_accepts_as_often_as_it_may(self, op):
        q, p = distributions(2, 12, seed=1), distributions(3, 12, seed=2)
        zeros = dict.fromkeys([ACCEPTED, EMITTED], torch.zeros(DRAWS).int())
        results = op.results(repeated(q, drawn(q), p, **zeros))
        a, b = torch.minimum(p[:2], q).double().sum(1)
        none, both = (1 - a) * (1 - b), a * b
        assert_distributed_as(results[EMITTED], torch.stack([1 - a, a - both, both]))
        assert_distributed_as(
            results[ACCEPTED], torch.stack([none, 1 - none - both, both])
        )

    def test_a_rejection_draws_from_the_residual_of_a_long_row(self, op):
        q, p = torch.zeros(1, 2500), torch.zeros(2, 2500)
        q[0, [5, 1023, 2499]] = torch.tensor([0.5, 0.25, 0.25])
        p[0, [0, 1023, 1024, 2048, 2499]] = torch.tensor([1, 3, 2, 1, 1]) / 8
        out = op.run(repeated(q, torch.full([2000, 1], 5), p))
        residual = (p[0] - q[0]).clamp(min=0).double()
        assert_distributed_as(out[:, 0], residual / residual.sum())

    def test_padding_changes_no_draw(self, op):
        short = op.values(sample(1, 500), rows=64)
        padded = short | {
            name: torch.cat([short[name], torch.full_like(short[name], -1)[:, :1]], 1)
            for name in ("draft_probs", "draft_token_ids", "target_probs")
        }
        assert_same_bits(op.run(padded)[:, :2], op.run(short))

    def test_another_seed_or_offset_or_none_draws_anew(self, op):
        values = op.values(sample(2, 500), rows=64)
        changes = [{}, dict(seed=2), dict(offset=1), dict(seed=None), dict(seed=None)]
        draws = {op.run(values | change).numpy().tobytes() for change in changes}
        assert len(draws) == len(changes)

    def test_with_no_seed_numpy_arrays_draw_anew(self, cpu_op):
        values = cpu_op.values(sample(2, 500), rows=64)
        arrays = {k: v.numpy() for k, v in values.items() if k != "seed"}
        assert cpu_op(**arrays).tobytes() != cpu_op(**arrays).tobytes()

    def test_a_draft_out_of_range(self, op):
        values = op.values(sample(3, 50, torch.int64))
        values["draft_token_ids"][2, 0] = -1
        expected = op.run(values)
        for stray in (50, -2, 2**32, -(2**63)):
            values["draft_token_ids"][2, 0] = stray
            if op.device == "cpu":
                op.assert_refused(IndexError, "`draft_token_ids` must hold", values)
            else:
                assert_same_bits(op.run(values), expected)
