import math
import resource

import pytest
import torch

from infini import ops
from ops.kernels.attention.attention_testing import (
    EXTREME_SCALES,
    AttentionTests,
    Bools,
    Q,
    attend,
    check_extreme_factors,
    check_results,
    each_half,
)
from tests.harness import N, OperatorTest, Refused, T, native_only
from tests.harness.compare import assert_same_bits
from tests.harness.devices import gpu


def _sample(leading, queries, keys, size, kv_leading=None, value_size=None, **others):
    kv_leading = leading if kv_leading is None else kv_leading
    return (
        dict(
            query=Q(*leading, queries, size),
            key=T(*kv_leading, keys, size),
            value=T(*kv_leading, keys, size if value_size is None else value_size),
        )
        | others
    )


def _padded(queries, keys):
    """It is causal, and the second sequence is padded on the left."""
    shown = torch.ones(2, 1, queries, keys, dtype=torch.bool).tril(keys - queries)
    shown[1, ..., : keys - queries // 2] = False
    return shown


def _blocks(queries, keys):
    """Blocks of 128 are wholly hidden or wholly shown, but for a single key."""
    rows, columns = torch.arange(queries)[:, None] // 128, torch.arange(keys) // 128
    shown = torch.stack([(rows + columns + head) % 3 == 0 for head in range(4)])
    shown[0, -1, 255] = True
    return shown


def _random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)) < 0.6


# Each gives the keys that are shown, for 2 sequences of 4 heads.
_MASKS = {
    "padded": _padded,
    "blocks": _blocks,
    "random": lambda queries, keys: _random(2, 4, queries, keys),
    "hidden_rows": lambda queries, keys: (
        _random(queries, keys) & _random(2, 1, queries, 1)
    ),
    "by_key": lambda queries, keys: _random(2, 1, 1, keys),
    "by_query": lambda queries, keys: _random(4, queries, 1),
}


def _as_mask(shown, dtype):
    if dtype == torch.bool:
        return shown
    bias = torch.randn(shown.shape, generator=torch.Generator().manual_seed(1))
    return bias.masked_fill(~shown, -math.inf).to(dtype)


class TestScaledDotProductAttention(AttentionTests, OperatorTest):
    is_fused_in_torch = True
    samples = (
        _sample((N, 2), 10, 12, 32),
        _sample((N,), 1, 2, 1, scale=-0.7),
        _sample((2, 4), 70, 131, 64, (2, 2), enable_gqa=True, is_causal=True),
        _sample((1, 2), 150, 100, 128, is_causal=True),
        _sample((), 33, 200, 21, value_size=50, attn_mask=Bools(33, 200)),
        _sample((2, 3), 2, 120, 40, attn_mask=T(2, 1, 1, 120), scale=0.1),
        _sample((3, 1), 20, 30, 24, (2, 1, 4), attn_mask=Bools(30), is_causal=True),
        _sample((6,), 3, 2100, 8, (2,), enable_gqa=True),
        _sample((1, 2), 4, 4, 8, is_causal=True, scale=-0.7),
        _sample((1, 2), 4, 4, 8, is_causal=True, scale=0.0),
        _sample((2,), 9, 17, 576, value_size=512),
        _sample((2,), 12, 0, 8),
        _sample((2,), 12, 5, 0, value_size=3),
        _sample((2,), 0, 5, 8),
    )
    long_sums = (_sample((N, 1), 2, 1600, 8),)
    refused = (
        Refused(
            NotImplementedError, "`dropout_p`", **_sample((), 2, 3, 8, dropout_p=0.1)
        ),
        Refused(
            ValueError, "`query` must have rank 2", **_sample((), 2, 3, 8, query=T(8))
        ),
        Refused(
            ValueError, "must have rank 3", **_sample((), 2, 3, 8, enable_gqa=True)
        ),
        Refused(ValueError, "`scale` must fit", **_sample((), 2, 3, 8, scale=1e39)),
        Refused(ValueError, "must be finite", **_sample((), 2, 3, 8, scale=math.nan)),
        Refused(TypeError, "`scale` must be a num", **_sample((), 2, 3, 8, scale=True)),
        Refused(ValueError, "size of `query`", **_sample((), 2, 3, 8, key=T(3, 4))),
        Refused(ValueError, "size of `key`", **_sample((), 2, 3, 8, value=T(4, 8))),
        Refused(ValueError, "or have `enable_gqa`", **_sample((4,), 2, 3, 8, (2,))),
        Refused(
            ValueError,
            "divides 4, got 3",
            **_sample((4,), 2, 3, 8, (3,), enable_gqa=True),
        ),
        Refused(
            ValueError,
            "must broadcast to (2, 3)",
            **_sample((), 2, 3, 8, attn_mask=T(3, 2)),
        ),
        Refused(
            TypeError,
            "`value` must have dtype float32",
            **_sample((), 2, 3, 8, value=T(3, 8, dtype=torch.float16)),
        ),
    )

    @staticmethod
    def reference(
        query, key, value, attn_mask=None, is_causal=False, scale=None, enable_gqa=False
    ):
        if enable_gqa:
            key, value = (
                x.repeat_interleave(query.shape[-3] // x.shape[-3], -3)
                for x in (key, value)
            )
        shown = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool)
        shown, bias = shown.tril() if is_causal else shown, 0.0
        if attn_mask is not None and attn_mask.is_floating_point():
            shown, bias = shown & (attn_mask != -math.inf), attn_mask
        elif attn_mask is not None:
            shown = shown & attn_mask.bool()
        return attend(query, key, value, shown, bias, scale)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        assert results["out"].dtype == values["query"].dtype
        check_results(op, op.exact(values, float_dtype), results["out"])

    @pytest.mark.parametrize("queries", [1, 40])
    @pytest.mark.parametrize(
        "narrow", [torch.float16, torch.bfloat16, torch.float32], ids=str
    )
    def test_extreme_scales(self, op, narrow, queries):
        for scale in EXTREME_SCALES:
            for mask in (None, T(110)):
                sample = _sample((2,), queries, 110, 16, scale=scale, attn_mask=mask)
                check_extreme_factors(op, sample, narrow)

    @native_only
    @pytest.mark.parametrize("queries", [1, 136])
    def test_many_small_weights_count_beside_a_dominant_key(
        self, op, float_dtype, queries
    ):
        on_cpu, keys = op.device == "cpu", 128_000
        # So many sequences that a GPU's decode does not split them.
        batch = 1 if on_cpu or queries > 1 else 132
        # Gaps that float16, a tensor core's sum and a float's sum each lose.
        cases = [(17.5, 0, 0.0), (17.5, 0, 1.0), (16.75, 0, 1.0), (22, keys - 1, 0.0)]
        for size in [8] if on_cpu else [64, 128, 192, 256]:
            for gap, place, top_value in cases:
                q, k, v = (
                    torch.zeros(n, size, dtype=float_dtype, device=op.device)
                    for n in (queries, keys, keys)
                )
                q[:, 0], k[place, 0], v[:], v[place] = 1, gap, 1, top_value
                q, k, v = (x.expand(batch, 1, -1, -1) for x in (q, k, v))
                out = op(query=q, key=k, value=v, scale=1.0).cpu().double()
                others = (keys - 1) * math.exp(-gap)
                expected = torch.full_like(out, (top_value + others) / (1 + others))
                tolerance = max(torch.finfo(float_dtype).eps, 2**-11)
                torch.testing.assert_close(out, expected, rtol=tolerance, atol=0)

    @native_only
    @each_half
    @pytest.mark.parametrize("pattern", _MASKS)
    def test_masks_over_many_tiles(self, op, half, pattern):
        for queries, keys, size, dtype in [
            (260, 384, 128, torch.bool),
            (140, 333, 64, torch.bool),
            (140, 392, 128, half),
            (70, 301, 256, half),
            (140, 299, 64, torch.float32),
            (1, 1101, 128, torch.bool),
            (5, 1100, 64, half),
        ]:
            sample = _sample((2, 4), queries, keys, size, (2, 2), enable_gqa=True)
            mask = _as_mask(_MASKS[pattern](queries, keys), dtype)
            op.check(op.values(sample, half) | dict(attn_mask=mask))

    @native_only
    @each_half
    @pytest.mark.parametrize(
        ("size", "value_size"), [(192, 128), (320, 320), (512, 512)]
    )
    def test_large_heads(self, op, half, size, value_size):
        sample = _sample((1, 2), 150, 270, size, value_size=value_size)
        for options in ({}, dict(is_causal=True, attn_mask=Bools(150, 270))):
            op.check(op.values(sample | options, half))

    @native_only
    @each_half
    @pytest.mark.parametrize("queries", [2, 130])
    def test_masks_over_a_long_sequence(self, op, half, queries):
        values = op.values(_sample((1, 1), queries, 8500, 64), half)
        shown = _blocks(queries, 8500)[0]
        shown[:, 300:8200] &= torch.arange(queries)[:, None] == 1
        for dtype in (torch.bool, half):
            op.check(values | dict(attn_mask=_as_mask(shown, dtype)))

    @native_only
    @each_half
    @pytest.mark.parametrize("queries", [4, 270])
    def test_rows_of_the_lowest_float_hide_nothing(self, op, half, queries):
        values = op.values(_sample((2, 2), queries, 400, 64), half)
        shown = _padded(queries, 400)
        is_blank = ~shown.any(-1, keepdim=True)
        for dtype in (half, torch.float32):
            mask = torch.where(shown, 0, torch.finfo(dtype).min).to(dtype)
            results = op.results(values | dict(attn_mask=mask))
            op.check(values | dict(attn_mask=mask), results)
            if dtype != torch.float16:
                # It absorbs the scores, so all keys of a blank row weigh the same.
                query = values["query"].masked_fill(is_blank, 0)
                op.check(
                    values | dict(query=query, attn_mask=shown | is_blank), results
                )

    @pytest.mark.parametrize("last", [0, 31, 95, 96, 199])
    @pytest.mark.parametrize("queries", [1, 70])
    def test_one_shown_key_among_infinities(self, op, float_dtype, queries, last):
        """Its bias of zero has some of the bytes of -inf."""
        values = op.values(_sample((1, 2), queries, 200, 64), float_dtype)
        mask = torch.full((queries, 200), -math.inf, dtype=float_dtype)
        mask[:, 0] = mask[queries // 2, last] = 0
        op.check(values | dict(attn_mask=mask))

    def test_the_reference_is_torchs(self, cpu_op):
        for sample in self.samples[:6]:
            values = cpu_op.values(sample, torch.float64)
            expected = torch.nn.functional.scaled_dot_product_attention(**values)
            torch.testing.assert_close(cpu_op.exact(values).out, expected)

    @pytest.mark.parametrize("queries", [1, 40, 200])
    @pytest.mark.parametrize("is_bool", [True, False])
    def test_hidden_keys_may_hold_anything(self, op, float_dtype, queries, is_bool):
        values = op.values(_sample((3, 2), queries, 250, 24), float_dtype)
        hidden = torch.zeros(3, 1, 1, 250, dtype=torch.bool)
        hidden[0, ..., 7::3] = hidden[1, ..., :200] = hidden[2] = True
        bias = torch.zeros(hidden.shape).masked_fill(hidden, -math.inf)
        values["attn_mask"] = ~hidden if is_bool else bias
        expected = op.results(values)
        op.check(values, expected)
        assert not expected["out"][2].any()
        for junk in (math.nan, math.inf):
            spoiled = {
                k: values[k].masked_fill(hidden.mT, junk) for k in ("key", "value")
            }
            assert_same_bits(op.results(values | spoiled), expected)

    @pytest.mark.parametrize("keywords", [{}, dict(scale=0.5)])
    def test_a_fourth_tensor_is_what_it_can_only_be(self, op, keywords):
        def call(*arguments, **named):
            return ops.scaled_dot_product_attention(
                *arguments, **named, **keywords, **op.options
            )

        def random(*shape):
            return torch.randn(shape, device=op.device)

        q, k, square = random(2, 4, 8), random(2, 6, 8), random(2, 8, 8)
        for keys, mask in [
            (k, random(2, 4, 6)),
            (square, random(2, 4, 8) > 0),
            (square, random(4, 8)),
            (square, random(4, 8).expand(2, 4, 8)),
        ]:
            before = mask.clone()
            expected = call(q, keys, keys, attn_mask=mask)
            for _ in range(2):  # The second finds the verdict of the first.
                assert torch.equal(call(q, keys, keys, mask), expected)
            assert torch.equal(mask, before)

        out = random(2, 4, 8)
        assert call(q, k, k, out) is out and torch.equal(out, call(q, k, k))
        before = out.clone()
        with pytest.raises(TypeError, match="4 could be `attn_mask` or `out`"):
            call(q, square, square, out)
        assert torch.equal(out, before)
        with pytest.raises(ValueError, match=r"`attn_mask` must .*`out` must have"):
            call(q, k, k, random(3, 3))

    def test_a_mask_of_the_lowest_float_is_added_as_in_torch(self, op, float_dtype):
        values = op.values(_sample((2,), 20, 20, 16), float_dtype)
        lowest = torch.finfo(float_dtype).min
        values["attn_mask"] = torch.full((20, 20), lowest, dtype=float_dtype).triu(1)
        op.check(values)

    def test_memory_does_not_grow_with_the_square_of_the_length(self, op):
        length = 2**14
        arguments = op.on_device(
            op.values(_sample((), length, length, 8, is_causal=True))
        )

        def peak():
            if op.device != "cpu":
                return gpu("max_memory_allocated")()
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

        before = peak()
        out = op(**arguments).cpu()
        assert peak() - before < length**2 / 8
        last = {k: arguments[k].cpu() for k in op.data} | {
            "query": arguments["query"][-1:].cpu()
        }
        op.check(last, {"out": out[-1:]})
