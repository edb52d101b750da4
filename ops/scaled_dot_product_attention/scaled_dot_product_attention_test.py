import math
import resource

import pytest
import torch

from infini import ops
from ops.kernels.attention.attention_testing import (
    EXTREME_SCALES,
    AttentionTests,
    Q,
    attend,
    check_extreme_factors,
    check_results,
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


def _bools(*shape):
    return T(*shape, dtype=torch.bool)


class TestScaledDotProductAttention(AttentionTests, OperatorTest):
    is_fused_in_torch = True
    samples = (
        _sample((N, 2), 10, 12, 32),
        _sample((N,), 1, 2, 1, scale=-0.7),
        _sample((2, 4), 70, 131, 64, (2, 2), enable_gqa=True, is_causal=True),
        _sample((1, 2), 150, 100, 128, is_causal=True),
        _sample((), 33, 200, 21, value_size=50, attn_mask=_bools(33, 200)),
        _sample((2, 3), 2, 120, 40, attn_mask=T(2, 1, 1, 120), scale=0.1),
        _sample((3, 1), 20, 30, 24, (2, 1, 4), attn_mask=_bools(30), is_causal=True),
        _sample((6,), 3, 2100, 8, (2,), enable_gqa=True),
        _sample((1, 2), 4, 4, 8, is_causal=True, scale=-0.7),
        _sample((1, 2), 4, 4, 8, is_causal=True, scale=0.0),
        _sample((2,), 9, 17, 576, value_size=512),
        _sample((2,), 12, 0, 8),
        _sample((2,), 12, 5, 0, value_size=3),
        _sample((2,), 0, 5, 8),
    )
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

    def test_the_reference_is_torchs(self, cpu_op):
        for sample in self.samples[:6]:
            values = cpu_op.values(sample, torch.float64)
            expected = torch.nn.functional.scaled_dot_product_attention(**values)
            torch.testing.assert_close(cpu_op.exact(values).out, expected)

    @pytest.mark.parametrize("queries", [1, 40])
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
