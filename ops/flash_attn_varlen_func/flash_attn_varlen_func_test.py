import itertools
import math

import pytest
import torch

from infini import ops
from ops.kernels.attention.attention_testing import (
    EXTREME_FLASH_OPTIONS,
    AttentionTests,
    Exact,
    Q,
    Slopes,
    check_extreme_factors,
    check_results,
    flash_attend,
    unpaged,
)
from tests.harness import Given, N, OperatorTest, Refused, Starts, T, native_only
from tests.harness.compare import assert_same_bits


def _starts(lengths, dtype=torch.int32):
    return Given([0, *itertools.accumulate(lengths)], dtype)


def _sample(queries, keys, heads=4, kv_heads=2, size=64, page=None, **others):
    """Takes the lengths of each sequence. Pages are shuffled, with -1 for unused ones."""
    kv_shape = (sum(keys), kv_heads, size)
    sample = dict(cu_seqlens_q=_starts(queries), cu_seqlens_k=_starts(keys))
    if page:
        used = torch.arange(max(keys) // page + 1) * page < torch.tensor(keys)[:, None]
        order = torch.randperm(
            int(used.sum()) + 1, generator=torch.Generator().manual_seed(0)
        )
        sample["block_table"] = Given(
            torch.full(used.shape, -1).masked_scatter(used, order)
        )
        kv_shape = (len(order), page, kv_heads, size)
    return (
        dict(q=Q(sum(queries), heads, size), k=T(*kv_shape), v=T(*kv_shape), **sample)
        | others
    )


def _one_token_each(heads, kv_heads, size, keys, pages):
    """Its sequences share their pages, so that only `q` and the table have the batch."""
    return dict(
        q=Q(N, heads, size),
        k=T(6, 4, kv_heads, size),
        v=T(6, 4, kv_heads, size),
        cu_seqlens_q=Starts(1),
        cu_seqlens_k=Starts(keys, torch.int64),
        block_table=T(N, pages, dtype=torch.int32, between=(0, 6)),
    )


class TestFlashAttnVarlenFunc(AttentionTests, OperatorTest):
    aten_waits = True
    uses_amx = True
    any_rank = False
    samples = (
        _one_token_each(8, 2, 64, keys=11, pages=3) | dict(causal=True),
        _one_token_each(1, 1, 8, keys=2, pages=1),
        _sample(
            [70, 0, 1, 131], [70, 5, 200, 131], causal=True, return_attn_probs=True
        ),
        _sample([40, 3], [17, 0], 3, 3, 40, causal=True, return_attn_probs=True),
        _sample([50, 2], [300, 90], 6, 2, 128, page=16, causal=True),
        _sample([90, 4], [150, 31], 2, 1, 80, page=7, window_size=(20, 5), softcap=1.5),
        _sample([33, 1], [60, 100], alibi_slopes=Slopes(2, 4), softmax_scale=0.2),
        _sample([20], [30], 2, 2, 192, v=T(30, 2, 128), alibi_slopes=Slopes(2)),
        _sample([20], [25], 3, 1, 13, window_size=(0, 2**63 - 1)),
        _sample([], []),
    )
    refused = (
        Refused(NotImplementedError, "`dropout_p`", **_sample([2], [3], dropout_p=0.1)),
        Refused(
            ValueError, "`k` must have rank 3", **_sample([2], [3], k=T(1, 3, 2, 64))
        ),
        Refused(
            ValueError,
            "`k` must have shape (3, 2, 64)",
            **_sample([2], [3], k=T(3, 2, 8)),
        ),
        Refused(
            ValueError,
            "`v` must have shape (3, 2, 64)",
            **_sample([2], [3], v=T(4, 2, 64)),
        ),
        Refused(ValueError, "divides 4, got 3", **_sample([2], [3], kv_heads=3)),
        Refused(ValueError, "`cu_seqlens_k` must have shape", **_sample([2], [1, 2])),
        Refused(
            ValueError, "must not be empty", **_sample([2], [3], cu_seqlens_q=Given([]))
        ),
        Refused(
            ValueError,
            "`alibi_slopes` must have",
            **_sample([2], [3], alibi_slopes=Slopes(2)),
        ),
        Refused(
            ValueError, "must be (left, right)", **_sample([2], [3], window_size=(1,))
        ),
        Refused(
            TypeError, "must hold integers", **_sample([2], [3], window_size=(1.5, 2))
        ),
        Refused(
            TypeError, "must be a list of integers", **_sample([2], [3], window_size=4)
        ),
        Refused(ValueError, "`softcap` must be", **_sample([2], [3], softcap=-1.0)),
        Refused(
            ValueError,
            "`softmax_scale` must be finite",
            **_sample([2], [3], softmax_scale=math.inf),
        ),
        Refused(ValueError, "`softcap` must fit", **_sample([2], [3], softcap=1e39)),
        Refused(
            ValueError,
            "`softmax_scale` must fit",
            **_sample([2], [3], softmax_scale=1e39),
        ),
        Refused(
            ValueError,
            "`block_table` must have shape (1, 1)",
            **_sample([2], [3], page=4, block_table=Given([[0], [0]])),
        ),
    )

    @staticmethod
    def reference(
        q,
        k,
        v,
        cu_seqlens_q,
        cu_seqlens_k,
        block_table=None,
        alibi_slopes=None,
        return_attn_probs=False,
        **options,
    ):
        out = q.new_zeros(*q.shape[:2], v.shape[-1])
        lse = q.new_full((*q.shape[:2], 1), -math.inf)
        exact = Exact(out, lse, out.clone(), torch.zeros_like(lse))
        # Sequences of equal lengths are computed together.
        lengths = torch.stack([cu_seqlens_q.diff(), cu_seqlens_k.diff()], 1)
        for pair in lengths.unique(dim=0) if len(lengths) else []:
            (members,) = (lengths == pair).all(1).nonzero(as_tuple=True)
            queries = cu_seqlens_q[members, None] + torch.arange(pair[0])
            keys = cu_seqlens_k[members, None] + torch.arange(pair[1])
            own = [
                x[keys]
                if block_table is None
                else unpaged(x, block_table[members])[:, : pair[1]]
                for x in (k, v)
            ]
            if alibi_slopes is not None:
                options["alibi_slopes"] = alibi_slopes.expand(len(lengths), -1)[members]
            for whole, part in zip(
                exact, flash_attend(q[queries], *own, **options), strict=True
            ):
                whole[queries] = part
        return exact

    @classmethod
    def check(cls, op, values, results, float_dtype):
        assert results["out"].dtype == values["q"].dtype
        lse = results["softmax_lse"].T[..., None] if "softmax_lse" in results else None
        check_results(op, op.exact(values, float_dtype), results["out"], lse)

    @pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
    def test_every_head_size(self, op, half):
        for size in range(8, 257, 8):
            op.check(
                op.values(_sample([75, 1], [140, 70], 2, 1, size, causal=True), half)
            )

    @pytest.mark.parametrize("page", [None, 1, 16, 48, 256])
    @pytest.mark.parametrize("size", [64, 128, 256])
    def test_long_sequences_beside_single_tokens(self, op, page, size):
        sample = _sample([300, 1, 129, 1], [700, 2500, 129, 1], 4, 1, size, page)
        options = dict(causal=True, return_attn_probs=True)
        op.check(op.values(sample | options, torch.bfloat16))

    @pytest.mark.parametrize(
        "options",
        [
            dict(),
            dict(window_size=(130, 0)),
            dict(window_size=(-1, 40), softcap=2.0),
            dict(causal=True, alibi_slopes=Slopes(4), softmax_scale=-0.3),
        ],
        ids=["plain", "window", "softcap", "alibi"],
    )
    def test_options_over_many_tiles(self, op, float_dtype, options):
        sample = _sample([390, 260], [520, 140], 4, 2, 128, return_attn_probs=True)
        op.check(op.values(sample | options, float_dtype))

    def test_extreme_scales_and_softcaps(self, op, float_dtype):
        for options in EXTREME_FLASH_OPTIONS:
            sample = _sample([70, 1], [110, 40], causal=True, **options)
            check_extreme_factors(op, sample, float_dtype)

    def test_the_lse_and_a_window_hold_over_a_long_sequence(self, gpu_op):
        sample = _sample([140, 1], [17000, 40], 2, 1, 128, return_attn_probs=True)
        for options in [dict(causal=True), dict(window_size=(8200, 0), softcap=9.0)]:
            gpu_op.check(gpu_op.values(sample | options, torch.float16))

    @pytest.mark.parametrize(("heads", "size"), [(8, 64), (6, 64), (8, 256)])
    def test_many_more_tiles_than_multiprocessors(self, op, heads, size):
        lengths = [45, 1, 7] * 60
        sample = _sample(lengths, lengths, heads, 2, size, causal=True)
        op.check(op.values(sample, torch.bfloat16))

    @pytest.mark.parametrize("queries", [[1, 1, 1], [1, 150]], ids=len)
    def test_padding_beside_single_tokens_gets_zeros(self, op, queries):
        sample = _sample(queries, [1100] * len(queries), page=256)
        padded = dict(q=Q(sum(queries) + 9, 4, 64), return_attn_probs=True)
        values = op.values(sample | padded, torch.bfloat16)
        op.check(values, op.run_guarded(values))

    def test_tokens_in_no_sequence_get_zeros_and_touch_none(self, op, float_dtype):
        starts = Given([3, 140, 170])
        sample = _sample([200], [200], cu_seqlens_q=starts, cu_seqlens_k=starts)
        values = op.values(
            sample | dict(causal=True, return_attn_probs=True), float_dtype
        )
        expected = op.run_guarded(values)
        op.check(values, expected)
        for name in "qkv":
            values[name][:3] = values[name][170:] = math.nan
        assert_same_bits(op.results(values), expected)
        values["v"][140:] = math.nan
        assert_same_bits(op.results(values)["out"][:140], expected["out"][:140])

    @pytest.mark.parametrize(
        "starts", [[100, 0, 160], [5, 0, 1, 160], [9, 2, 4]], ids=str
    )
    def test_starts_that_fall_leave_later_sequences_whole(self, op, starts):
        keys = [1100] * (len(starts) - 1)
        sample = _sample([], keys, page=256, cu_seqlens_q=Given(starts, torch.int32))
        values = op.values(sample | dict(q=Q(170, 4, 64)), torch.bfloat16)
        if op.device == "cpu":
            return op.assert_refused(ValueError, "must never fall", values)
        later = {
            k: values[k][1:] for k in ("cu_seqlens_q", "cu_seqlens_k", "block_table")
        }
        op.check(values | later, op.run_guarded(values))

    def test_what_no_query_sees_may_hold_anything(self, op, float_dtype):
        sample = _sample([150], [410], page=16, window_size=(100, 0))
        values = op.values(sample, float_dtype)
        expected = op.results(values)
        table = values["block_table"][0]
        for name in "kv":
            values[name][table[:10].long()] = values[name][table[25], 10:] = math.nan
        table[:10] = 2**31 - 1
        assert_same_bits(op.results(values), expected)

    def test_the_longest_lengths_are_not_trusted(self, op):
        values = op.values(self.samples[2], torch.bfloat16)
        for longest in (1, 2**40, torch.tensor(3, dtype=torch.int32)):
            hints = dict(max_seqlen_q=longest, max_seqlen_k=longest)
            assert_same_bits(op.results(values | hints), op.results(values))

    @pytest.mark.parametrize(
        ("name", "wrong", "page", "error", "message"),
        [
            (
                "cu_seqlens_q",
                [0, 20, 41],
                None,
                IndexError,
                "must hold indexes below 41",
            ),
            ("cu_seqlens_k", [0, 30, 2**31 - 1], None, IndexError, "must hold indexes"),
            ("cu_seqlens_k", [0, 30, 29], None, ValueError, "must never fall"),
            (
                "cu_seqlens_k",
                [0, 30, 63],
                16,
                IndexError,
                "must give lengths of at most 32",
            ),
        ],
    )
    def test_lengths_out_of_range(
        self, op, float_dtype, name, wrong, page, error, message
    ):
        values = op.values(_sample([20, 20], [30, 30], page=page), float_dtype)
        expected = op.results(values)
        expected["out"][20:] = 0
        values[name] = torch.tensor(wrong, dtype=torch.int32)
        if op.device == "cpu":
            return op.assert_refused(error, f"`{name}` {message}", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @pytest.mark.parametrize("stray", [-1, 99])
    def test_a_page_out_of_range(self, op, float_dtype, stray):
        values = op.values(_sample([140], [200], page=16), float_dtype)
        for name in "kv":
            values[name][values["block_table"][0, 3]] = 0
        expected = op.results(values)
        values["block_table"][0, 3] = stray
        if op.device == "cpu":
            return op.assert_refused(IndexError, f"got {stray} at (0, 3)", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @native_only
    def test_takes_flash_attns_own_order(self, cpu_op):
        values = cpu_op.values(_sample([9, 3], [9, 5]))
        first = [values[k] for k in ("q", "k", "v", "cu_seqlens_q", "cu_seqlens_k")]
        for scale in (None, 0.3):
            expected = cpu_op(**values, softmax_scale=scale, causal=True)
            result = ops.flash_attn_varlen_func(*first, 9, 9, 0.0, scale, True)
            assert torch.equal(result, expected)

    def test_optional_outputs_are_those_asked_for_or_given(self, cpu_op):
        values = cpu_op.values()
        out, lse, mask = ops.flash_attn_varlen_func(**values, return_attn_probs=True)
        assert (lse.shape, lse.dtype, mask.numel()) == ((8, 5), torch.float32, 0)
        assert torch.equal(ops.flash_attn_varlen_func(**values), out)
        given = torch.empty(8, 5)
        assert ops.flash_attn_varlen_func(**values, softmax_lse=given)[1] is given
        assert torch.equal(given, lse)
