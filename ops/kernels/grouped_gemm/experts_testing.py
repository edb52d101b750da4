"""What the tests of the products with experts share."""

import math

import pytest
import torch

from ops.kernels.gemm.gemm_testing import Exact, SumsOfProducts
from tests.harness import N, Refused, T, native_only
from tests.harness.compare import assert_same_bits


class Routed(T):
    """One output of `moe_align_block_size`, for choices that repeat every 7 tokens.

    The fourth of those is padding. The slots that are not in use hold anything.
    """

    follows_rows = True

    def __init__(self, output, experts, top_k, block, tokens):
        super().__init__(dtype=torch.int32)
        self.output, self.sizes = output, (experts, top_k, block, tokens)

    def values(self, dtype, rows, generator):
        experts, top_k, block, tokens = self.sizes
        token = torch.arange(rows if tokens == N else tokens)[:, None] % 7
        ids = (token**2 * 5 + torch.arange(top_k) * 3) % experts
        ids = ids.where(token != 3, experts).flatten()
        counts = ids.bincount(minlength=experts + 1)
        pairs = ids.argsort(stable=True).split(counts.tolist())[:-1]
        padded = [
            torch.cat([p, p.new_full([-len(p) % block], len(ids))]) for p in pairs
        ]
        owners = torch.arange(experts).repeat_interleave(-(-counts[:-1] // block))
        return [
            torch.cat([*padded, ids.new_zeros(block + 1)]),
            torch.cat([owners, torch.tensor([0, 2**20])]),
            torch.tensor([len(owners) * block]),
        ][self.output].int()


class Halving(T):
    """Powers of two, which keep a sum exact."""

    def values(self, dtype, rows, generator):
        shape = [rows if size == N else size for size in self.shape]
        return (0.5 ** torch.randint(3, shape, generator=generator)).to(
            self.dtype or dtype
        )


def routed(tokens, depth, experts, top_k, block):
    names = ["sorted_token_ids", "expert_ids", "num_tokens_post_pad"]
    return dict(
        input=Exact(tokens, depth),
        topk_weights=Halving(tokens, top_k, dtype=torch.float32),
        **{
            name: Routed(i, experts, top_k, block, tokens)
            for i, name in enumerate(names)
        },
        top_k=top_k,
        block_size_m=block,
    )


def refusals(sample):
    """Returns what both operators refuse, from a sample with a `top_k` of 2."""
    int32 = dict(dtype=torch.int32)
    return tuple(
        Refused(ValueError, message, **sample | change)
        for message, change in [
            ("`top_k` must be from 1", dict(top_k=0)),
            ("`block_size_m` must be from 1", dict(block_size_m=0)),
            ("must have shape (experts, N, 7", dict(input=T(N, 7))),
            ("matrix of 10 values", dict(topk_weights=T(N, dtype=torch.float32))),
            ("must be one value", dict(num_tokens_post_pad=T(2, **int32))),
            ("`expert_ids` must have rank 1", dict(expert_ids=T(2, 2, **int32))),
        ]
    )


def multiply(input, weight, **routing):
    """The reference, for weights that are plain numbers."""
    top_k, block = routing["top_k"], routing["block_size_m"]
    slots = torch.arange(routing["num_tokens_post_pad"].item())
    pairs, owners = (
        routing["sorted_token_ids"][slots],
        routing["expert_ids"][slots // block],
    )
    out = input.new_zeros(len(input) * top_k, weight.shape[1])
    for expert in owners[(owners >= 0) & (owners < len(weight))].unique():
        own = pairs[(owners == expert) & (pairs >= 0) & (pairs < len(out))]
        out[own] = input[own // top_k] @ weight[expert].T
        if routing["topk_weights"] is not None:
            out[own] *= routing["topk_weights"].reshape(-1, 1)[own]
    return out.unflatten(0, [len(input), top_k])


class ExpertTests(SumsOfProducts):
    """Comes before `OperatorTest` among the bases of a record, which also has:

    sized(tokens, depth, columns, experts, top_k, block): A sample of inexact values.
    """

    any_rank = False
    aten_waits = True

    @staticmethod
    def depth(values):
        return values["input"].shape[1]

    @pytest.mark.parametrize("block", [1, 16, 24, 64, 128, 200])
    @native_only
    def test_sizes_around_every_tile(self, op, float_dtype, block):
        for size in [
            (3, 4352, 70, 8, 2),
            (330, 640, 401, 3, 2),
            (30, 2304, 13, 3, 2),
            (150, 2304, 13, 3, 2),
            (40, 128, 9, 384, 8),
        ]:
            values = op.values(self.sized(*size, block), float_dtype)
            op.check(values, op.run_guarded(values))

    def test_an_output_with_other_leading_dimensions(self, op):
        values = op.values(rows=6)
        expected = op.run(values)
        for shape in [(12,), (3, 4), (12, 1)]:
            output = expected.new_ones(*shape, expected.shape[2])
            assert_same_bits(
                op.run(values | {"output": output}), expected.view_as(output)
            )

    def test_experts_with_no_token_may_hold_anything(self, op):
        values = op.values(rows=1)
        expected = op.run(values)
        weights = values[op.data[1]]
        used = values["expert_ids"][:-2]
        weights[~torch.isin(torch.arange(len(weights)), used)] = math.nan
        assert_same_bits(op.run(values), expected)

    def test_negative_ids_are_padding(self, op):
        values = op.values()
        values["expert_ids"][1] = values["sorted_token_ids"][0] = -1
        op.check(values, op.run_guarded(values))

    def test_indexes_out_of_range(self, op):
        values = op.values()
        values["expert_ids"][0] = len(values[op.data[1]])
        if op.device != "cpu":
            op.check(values, op.run_guarded(values))
            for name in ["sorted_token_ids", "expert_ids"]:
                values[name] = values[name][: -2 if name == "expert_ids" else None]
            expected = op.run(values)
            values["num_tokens_post_pad"][0] = 2**31 - 1
            return assert_same_bits(op.run(values), expected)
        op.assert_refused(IndexError, "`expert_ids` must hold indexes below", values)
        values = op.values()
        values["num_tokens_post_pad"][0] = 2**20
        op.assert_refused(IndexError, "`num_tokens_post_pad` must hold indexes", values)

    def test_the_cpu_refuses_a_pair_that_is_named_twice(self, cpu_op):
        values = cpu_op.values()
        values["sorted_token_ids"][:2] = 4
        cpu_op.assert_refused(ValueError, "must name a pair once, got 4 twice", values)
