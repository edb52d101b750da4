import math

import pytest
import torch

from infini import ops
from ops.kernels.attention.attention_testing import (
    E4M3,
    E5M2,
    AttentionTests,
    Descale,
    Exact,
    Q,
    Sinks,
    assert_close_by_head,
    check_results,
    each_float8,
    each_half,
    flash_attend,
    output_dtype,
    spread_magnitudes,
    unpaged,
    uses_tensor_cores,
    with_dtype,
)
from tests.harness import Given, N, OperatorTest, Refused, T, native_only
from tests.harness.compare import assert_same_bits
from tests.harness.devices import capture
from tests.harness.layouts import LAYOUTS


def _indexes(*shape, between):
    return T(*shape, dtype=torch.int32, between=between)


def _dense(tokens, lengths, heads=16, page=16, size=576, **others):
    """Pages are shuffled, with -1 for unused ones."""
    used = (
        torch.arange(max(lengths) // page + 1) * page < torch.tensor(lengths)[:, None]
    )
    generator = torch.Generator().manual_seed(0)
    order = torch.randperm(int(used.sum()) + 1, generator=generator)
    return (
        dict(
            q=Q(len(lengths), tokens, heads, size),
            k_cache=T(len(order), page, 1, size),
            block_table=Given(torch.full(used.shape, -1).masked_scatter(used, order)),
            cache_seqlens=Given(lengths),
        )
        | others
    )


def _sparse(batch, tokens, topk, heads=16, pages=20, page=64, size=576, **others):
    """Some indices are negative, and some repeat."""
    slots = pages * page
    return (
        dict(
            q=Q(batch, tokens, heads, size),
            k_cache=T(pages, page, 1, size),
            indices=_indexes(batch, tokens, topk, between=(-slots // 8, slots)),
        )
        | others
    )


def _one_token_each(heads, size, head_dim_v):
    """Its sequences share their pages, so that the cache does not have the batch."""
    return dict(
        q=Q(N, 1, heads, size),
        k_cache=T(6, 4, 1, size),
        block_table=_indexes(N, 3, between=(0, 6)),
        cache_seqlens=_indexes(N, between=(0, 13)),
        head_dim_v=head_dim_v,
    )


class _ScaledLatents(T):
    """With scales of 4 bits, a half type holds each product exactly."""

    def __init__(self, *shape, scale_bits):
        super().__init__(*shape, dtype=torch.uint8)
        self.scale_bits = scale_bits

    def values(self, dtype, rows, generator):
        def draw(count, **options):
            return T(*self.shape, count, **options).values(None, rows, generator)

        one = 2 ** (self.scale_bits - 1)
        mantissas = draw(4, dtype=torch.int64, between=(one, 2 * one)) / one
        scales = mantissas * 2.0 ** draw(4, dtype=torch.int64, between=(-8, -5))
        fields = [
            draw(512, dtype=E4M3, between=(-448, 448)),
            scales,
            draw(64, dtype=torch.bfloat16),
        ]
        return torch.cat([field.view(torch.uint8) for field in fields], -1)


def _with_scaled_latents(sample, scale_bits=4):
    latents = _ScaledLatents(*sample["k_cache"].shape[:-1], scale_bits=scale_bits)
    return sample | dict(k_cache=latents, is_fp8_kvcache=True)


def _dequantized(latents):
    fields = latents.to(torch.uint8).split([512, 16, 128], -1)
    values, scales, rope = (
        field.contiguous().view(dtype).double()
        for field, dtype in zip(
            fields, [E4M3, torch.float32, torch.bfloat16], strict=True
        )
    )
    return torch.cat([values * scales.repeat_interleave(128, -1), rope], -1)


def _spoil_unused(values):
    """Sets every bit, which is NaN in any format, of the keys that no query has."""
    cache = values["k_cache"].view(torch.uint8).clone()
    page = cache.shape[1]
    if "indices" in values:
        used = values["indices"][values["indices"] >= 0]
    else:
        slots = (values["block_table"][..., None] * page + torch.arange(page)).flatten(
            1
        )
        used = slots[torch.arange(slots.shape[1]) < values["cache_seqlens"][:, None]]
    cache.flatten(0, 1)[~torch.isin(torch.arange(len(cache) * page), used)] = 255
    return values | dict(k_cache=cache.view(values["k_cache"].dtype))


class TestFlashMlaWithKvcache(AttentionTests, OperatorTest):
    any_rank = False
    samples = (
        _one_token_each(4, 576, 512),
        _one_token_each(1, 16, 8),
        _dense(3, [70, 2, 0], 5, causal=True, attn_sink=Sinks(5), softmax_scale=0.05),
        with_dtype(
            _dense(2, [40, 9], 3, 7, 96, head_dim_v=64, descale_k=Descale(1)),
            E4M3,
            "k_cache",
        ),
        _sparse(N, 2, 19, 3, 6, 4, 40, head_dim_v=32, attn_sink=Sinks(3)),
        _sparse(
            2,
            5,
            30,
            4,
            6,
            7,
            k_cache=T(6, 7, 2, 576),
            topk_length=Given([30, 11]),
            descale_q=Descale(2, 2),
            descale_k=Descale(2, 1),
        ),
        _sparse(2, 3, 0, 4, 6, 7),
    )
    long_sums = (
        _one_token_each(4, 576, 512)
        | dict(
            k_cache=T(200, 4, 1, 576),
            block_table=_indexes(N, 200, between=(0, 200)),
            cache_seqlens=_indexes(N, between=(700, 801)),
        ),
        _sparse(N, 1, 800, 4, size=64, head_dim_v=32),
    )
    refused = (
        *(
            Refused(error, message, **_dense(1, [3, 4], 4) | changes)
            for error, message, changes in [
                (ValueError, "`q` must have rank 4", dict(q=T(2, 4, 576))),
                (
                    ValueError,
                    "`k_cache` must have shape (3, 16, 1, 576)",
                    dict(k_cache=T(3, 16, 1, 512)),
                ),
                (ValueError, "divides 4, got 3", dict(k_cache=T(3, 16, 3, 576))),
                (
                    TypeError,
                    "`k_cache` must have dtype float32 or",
                    dict(k_cache=T(3, 16, 1, 576, dtype=torch.float16)),
                ),
                (
                    TypeError,
                    "without `is_fp8_kvcache`",
                    dict(k_cache=T(3, 16, 1, 656, dtype=torch.uint8)),
                ),
                (
                    TypeError,
                    "`k_cache` must have dtype uint8",
                    dict(is_fp8_kvcache=True),
                ),
                (ValueError, "`head_dim_v` must be", dict(head_dim_v=577)),
                (ValueError, "`block_table` must be a tensor", dict(block_table=None)),
                (
                    ValueError,
                    "`cache_seqlens` must be a tensor",
                    dict(cache_seqlens=None),
                ),
                (
                    ValueError,
                    "`block_table` must have shape (2, 1)",
                    dict(block_table=Given([[0]])),
                ),
                (
                    ValueError,
                    "`cache_seqlens` must have shape (2,)",
                    dict(cache_seqlens=Given([1])),
                ),
                (
                    ValueError,
                    "`topk_length` needs `indices`",
                    dict(topk_length=Given([1, 1])),
                ),
                (
                    ValueError,
                    "`attn_sink` must have shape (4,)",
                    dict(attn_sink=Sinks(3)),
                ),
                (ValueError, "`descale_q` must broadcast", dict(descale_q=Descale(3))),
                (ValueError, "`descale_k` must broadcast", dict(descale_k=Descale(3))),
                (
                    ValueError,
                    "`softmax_scale` must be finite",
                    dict(softmax_scale=math.nan),
                ),
            ]
        ),
        *(
            Refused(
                ValueError,
                message,
                **_with_scaled_latents(_sparse(2, 1, 3, 4, 1)) | changes,
            )
            for message, changes in [
                (
                    "`k_cache` must have keys of 656 bytes",
                    dict(k_cache=T(1, 4, 1, 576, dtype=E4M3)),
                ),
                ("`q` must have heads of 576", dict(q=T(2, 1, 4, 656))),
                ("`head_dim_v` must be 512", dict(head_dim_v=256)),
                ("`causal` must be false", dict(causal=True)),
                ("`indices` must have shape (2, 1, 1)", dict(indices=Given([[[0]]]))),
                ("`topk_length` must have shape (2,)", dict(topk_length=Given([1]))),
            ]
        ),
    )

    @staticmethod
    def reference(
        q,
        k_cache,
        block_table=None,
        cache_seqlens=None,
        indices=None,
        topk_length=None,
        attn_sink=None,
        descale_q=None,
        descale_k=None,
        head_dim_v=512,
        is_fp8_kvcache=False,
        out=None,
        **options,
    ):
        cache = _dequantized(k_cache) if is_fp8_kvcache else k_cache
        options |= dict(q_descale=descale_q, k_descale=descale_k, v_descale=descale_k)

        def attend(q, keys, lengths, has_key=None):
            arguments = (q, keys, keys[..., :head_dim_v], lengths, 0, has_key)
            exact = flash_attend(*arguments, **options)
            if attn_sink is None:
                return exact
            with_sinks = flash_attend(*arguments, s_aux=attn_sink, **options)
            return with_sinks._replace(lse=exact.lse)

        if indices is None:
            return attend(q, unpaged(cache, block_table), cache_seqlens)
        keys = torch.cat([cache.new_zeros(1, *cache.shape[2:]), cache.flatten(0, 1)])
        tokens = [
            attend(
                token,
                keys[(slots + 1).clamp(0, len(keys) - 1)],
                topk_length,
                slots >= 0,
            )
            for token, slots in zip(q.split(1, 1), indices.unbind(1), strict=True)
        ]
        return Exact(*(torch.cat(parts, 1) for parts in zip(*tokens, strict=True)))

    @classmethod
    def check(cls, op, values, results, float_dtype):
        assert results["out"].dtype == output_dtype(values, "q", "k_cache")
        lse = results["softmax_lse"].mT[..., None]
        exact = op.exact(values, float_dtype)
        check_results(op, exact, results["out"], lse, values["q"].shape[-1])

    @each_half
    @pytest.mark.parametrize("page", [64, 16])
    @pytest.mark.parametrize("tokens", [1, 2, 3])
    @pytest.mark.parametrize("heads", [16, 128])
    def test_decode(self, op, half, heads, tokens, page):
        sample = _dense(tokens, [1100, 0, 129, 2], heads, page, causal=True)
        op.check(_spoil_unused(op.values(sample, half)))

    @each_half
    @pytest.mark.parametrize(
        ("heads", "tokens"), [(1, 1), (20, 2), (40, 1), (64, 1), (8, 40)]
    )
    def test_any_heads_with_sinks(self, op, half, heads, tokens):
        sample = _dense(tokens, [1500, 0, 64], heads, 48, attn_sink=Sinks(heads))
        values = op.values(sample, half)
        values["attn_sink"][1:2] = -math.inf
        op.check(values, op.run_guarded(values))

    @pytest.mark.parametrize(("heads", "batch"), [(16, 400), (32, 150), (128, 150)])
    def test_more_sequences_than_a_card_holds_at_once(self, gpu_op, heads, batch):
        sample = _dense(1, [i * 37 % 71 for i in range(batch)], heads)
        gpu_op.check(gpu_op.values(sample, torch.bfloat16))

    def test_nan_in_a_sequence_reaches_no_later_tile(self, op):
        values = op.values(_dense(1, [128, 20] * 80, heads=128), torch.bfloat16)
        expected = op.results(values)["out"]
        values["k_cache"][values["block_table"][::2, :8]] = math.nan
        assert_same_bits(op.results(values)["out"][1::2], expected[1::2])

    @each_half
    @each_float8
    @pytest.mark.parametrize(("heads", "tokens"), [(16, 1), (16, 2), (16, 3), (128, 1)])
    def test_float8_caches(self, op, half, float8, heads, tokens):
        scales = dict(descale_q=Descale(1), descale_k=Descale(1))
        sample = _dense(tokens, [1100, 70], heads, 64, causal=True, **scales)
        sample["out"] = T(2, tokens, heads, 512)
        for names in (["k_cache"], ["q", "k_cache"]):
            values = op.values(with_dtype(sample, float8, *names), half)
            op.check(_spoil_unused(spread_magnitudes(values, "k_cache")))

    @each_half
    @pytest.mark.parametrize(
        ("heads", "tokens", "page"), [(16, 1, 64), (16, 3, 16), (128, 2, 64)]
    )
    def test_scaled_latents(self, op, half, heads, tokens, page):
        sample = _dense(tokens, [1100, 70, 0], heads, page, causal=True)
        op.check(_spoil_unused(op.values(_with_scaled_latents(sample), half)))

    def test_scaled_latents_with_other_dtypes_and_descales(self, op):
        sample = _with_scaled_latents(_dense(2, [100, 7], descale_k=Descale(2, 1)))
        op.check(op.values(with_dtype(sample, E5M2, "q")))
        op.check(op.values(sample, torch.float32))
        values = op.values(sample, torch.bfloat16)
        as_float8 = dict(k_cache=values["k_cache"].view(E4M3))
        assert_same_bits(op.results(values | as_float8), op.results(values))

    @pytest.mark.parametrize(
        "sample", [_dense(1, [300]), _sparse(1, 1, 300)], ids=["dense", "sparse"]
    )
    def test_scales_of_full_precision(self, op, float_dtype, sample):
        values = op.values(_with_scaled_latents(sample, scale_bits=24), float_dtype)
        if not uses_tensor_cores(op, float_dtype):
            return op.check(values)
        # They round each scaled value to the half type.
        expected = op.exact(values).out.to(float_dtype)
        assert_close_by_head(op.results(values)["out"], expected)

    def test_scaled_latents_in_any_layout(self, op):
        sample = _with_scaled_latents(_dense(2, [40, 7], 4))
        values = op.values(sample, torch.bfloat16)
        for layout in LAYOUTS:
            op.check(values, op.run_guarded(values, layouts={"k_cache": layout}))

    @each_half
    @pytest.mark.parametrize("cache", ["half", "float8", "scaled_latents"])
    @pytest.mark.parametrize(
        ("batch", "tokens", "heads", "topk"),
        [
            (3, 1, 128, 333),
            (2, 1, 16, 2048),
            (3, 2, 64, 128),
            (1, 9, 16, 70),
            (2, 3, 20, 65),
        ],
    )
    def test_sparse_indices(self, op, half, cache, batch, tokens, heads, topk):
        sample = _sparse(batch, tokens, topk, heads)
        if cache == "float8":
            sample = with_dtype(sample, E4M3, "k_cache") | dict(
                descale_k=Descale(batch, 1)
            )
        elif cache == "scaled_latents":
            sample = _with_scaled_latents(sample) | dict(attn_sink=Sinks(heads))
        values = op.values(sample, half)
        indices = values["indices"]
        indices[indices == 0] = -1  # Where a kernel might read in place of none.
        indices[0, 0, : topk // 2] = -1
        indices[0, 0, -3:] = 77
        indices[-1, -1] = -1
        op.check(_spoil_unused(values))

    @pytest.mark.parametrize("cache", ["half", "scaled_latents"])
    def test_one_missing_slot_among_many_steps(self, op, cache):
        indices = _indexes(8, 1, 256, between=(0, 1280))
        sample = _sparse(8, 1, 256, 64, indices=indices)
        sample = sample if cache == "half" else _with_scaled_latents(sample)
        values = op.values(sample, torch.bfloat16)
        for sequence in range(8):
            values["indices"][sequence, 0, 35 * sequence] = -1
        op.check(_spoil_unused(values))

    @pytest.mark.parametrize("tokens", [1, 2, 5])
    def test_indices_past_their_length_may_hold_anything(self, op, tokens):
        sample = _sparse(3, tokens, 200, topk_length=Given([200, 0, 67]))
        values = op.values(_with_scaled_latents(sample), torch.bfloat16)
        expected = op.results(values)
        op.check(values, expected)
        values["indices"][1] = values["indices"][2, :, 67:] = 2**31 - 1
        assert_same_bits(op.results(values), expected)

    def test_sparse_tokens_that_one_stride_steps_through(self, op):
        values = op.values(_sparse(3, 2, 70, pages=2), torch.bfloat16)
        lse = torch.empty(3, 2, 16, device=op.device).mT
        results = op.invoke(op.on_device(values) | dict(softmax_lse=lse))
        op.check(values, {name: result.cpu() for name, result in results.items()})

    def test_indices_replace_the_table_and_the_lengths(self, op):
        values = op.values(_sparse(1, 4, 9, pages=2), torch.bfloat16)
        unread = dict(
            block_table=torch.tensor([[-5]]), cache_seqlens=torch.tensor([99])
        )
        assert_same_bits(op.results(values | unread), op.results(values))

    @pytest.mark.parametrize("stray", [128, 2**32, 2**63 - 1])
    def test_a_slot_out_of_range(self, op, stray):
        values = op.values(_sparse(2, 3, 70, pages=2), torch.bfloat16)
        values["indices"] = values["indices"].long()
        values["indices"][1, 2, 5] = -1
        expected = op.results(values)
        values["indices"][1, 2, 5] = stray
        if op.device == "cpu":
            message = f"`indices` must hold indexes below 128, got {stray} at (1, 2, 5)"
            return op.assert_refused(IndexError, message, values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @pytest.mark.parametrize("stray", [-1, 33])
    @pytest.mark.parametrize("name", ["cache_seqlens", "topk_length"])
    def test_a_length_out_of_range(self, op, name, stray):
        sample = (
            _sparse(2, 1, 32, pages=2) if name == "topk_length" else _dense(1, [30, 20])
        )
        values = op.values(sample | {name: Given([30, 0])}, torch.bfloat16)
        expected = op.results(values)
        values[name][1] = stray
        if op.device == "cpu":
            return op.assert_refused(IndexError, f"`{name}` must hold indexes", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @pytest.mark.parametrize("stray", [-1, 99])
    def test_a_page_out_of_range(self, op, stray):
        values = op.values(_dense(1, [300], page=64), torch.bfloat16)
        values["k_cache"][values["block_table"][0, 3]] = 0
        expected = op.results(values)
        values["block_table"][0, 3] = stray
        if op.device == "cpu":
            return op.assert_refused(IndexError, f"got {stray} at (0, 3)", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @pytest.mark.parametrize("name", ["descale_q", "descale_k"])
    def test_refuses_a_descale_that_is_not_finite(self, cpu_op, name):
        values = cpu_op.values() | {name: torch.tensor([math.inf])}
        cpu_op.assert_refused(ValueError, f"`{name}` must be finite", values)

    def test_one_graph_serves_every_length(self, gpu_op):
        values = gpu_op.values(_dense(1, [2500, 2500], page=64), torch.bfloat16)
        arguments = gpu_op.on_device(values)
        with capture() as graph:
            results = gpu_op.invoke(arguments)
        for lengths in ([2500, 3], [0, 700]):
            values["cache_seqlens"] = torch.tensor(lengths)
            arguments["cache_seqlens"].copy_(values["cache_seqlens"])
            graph.replay()
            gpu_op.check(values, {k: v.cpu() for k, v in results.items()})

    @native_only
    def test_takes_flashmlas_own_order(self, cpu_op):
        values = cpu_op.values(_dense(2, [9, 5]))
        expected = cpu_op(**values, head_dim_v=64, causal=True)
        result = ops.flash_mla_with_kvcache(*values.values(), 64, causal=True)
        torch.testing.assert_close(result, expected, rtol=0, atol=0)
