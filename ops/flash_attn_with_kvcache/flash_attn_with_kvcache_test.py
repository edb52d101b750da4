import concurrent.futures
import math

import pytest
import torch

from infini import ops
from ops.flash_attn_with_kvcache.flash_attn_with_kvcache_testing import (
    Appending,
    Reading,
    rotary_tables,
    sample_of,
    with_float8,
)
from ops.kernels.attention.attention_testing import (
    EXTREME_FLASH_OPTIONS,
    check_extreme_factors,
    descales,
    each_float8,
    each_half,
    image_mask,
    spread_magnitudes,
    tree_mask,
    with_dtype,
)
from tests.harness import Given, T, native_only
from tests.harness.compare import assert_same_bits
from tests.harness.devices import capture


class TestReading(Reading):
    @pytest.mark.parametrize(
        ("heads", "kv_heads", "queries"), [(8, 2, 1), (7, 1, 1), (32, 1, 1), (4, 2, 5)]
    )
    @pytest.mark.parametrize("page", [None, 16])
    def test_long_caches_of_any_filling(
        self, op, float_dtype, heads, kv_heads, queries, page
    ):
        lengths = Given([3104, 1, 0, 2049])
        size = 128 if op.device != "cpu" else 32
        sample = sample_of(
            4, queries, 3104, heads, kv_heads, size, page=page, cache_seqlens=lengths
        )
        op.check(
            op.values(sample | dict(causal=True, return_softmax_lse=True), float_dtype)
        )

    @pytest.mark.parametrize("size", [64, 128, 192, 256])
    @pytest.mark.parametrize("kv_heads", [6, 7])
    def test_more_sequences_than_a_card_holds_at_once(self, gpu_op, kv_heads, size):
        lengths = Given([i * 37 % 145 for i in range(100)])
        sample = sample_of(
            100, 1, 144, 2 * kv_heads, kv_heads, size, page=16, cache_seqlens=lengths
        )
        values = gpu_op.values(sample, torch.bfloat16)
        gpu_op.check(values)
        no_room = ops.Handle(workspace=torch.empty(0, device=gpu_op.device))
        gpu_op.check(values, gpu_op.results(values | {"handle": no_room}))

    @each_half
    @each_float8
    @pytest.mark.parametrize("queries", [1, 12, 130])
    def test_float8_caches_with_rows_and_padding(self, op, queries, float8, half):
        sample = sample_of(
            2,
            queries,
            1200,
            4,
            2,
            128,
            rows=3,
            cache_seqlens=Given([1190, 140]),
            cache_leftpad=Given([33, 0]),
            cache_batch_idx=Given([2, 0]),
            causal=True,
            return_softmax_lse=True,
            **descales(2, 2),
        )
        sample = with_float8(sample, float8) | dict(out=T(*sample["q"].shape))
        for variant in (sample, with_dtype(sample, float8, "q")):
            op.check(spread_magnitudes(op.values(variant, half), "v_cache"))

    @each_half
    @pytest.mark.parametrize(
        ("size", "value_size", "queries"), [(576, 512, 1), (576, 512, 9), (192, 128, 2)]
    )
    def test_values_that_are_the_start_of_their_keys(
        self, op, half, size, value_size, queries
    ):
        lengths = Given([1100, 37])
        sample = sample_of(
            2, queries, 1152, 16, 1, size, page=64, cache_seqlens=lengths
        )
        values = op.values(sample | dict(causal=True, return_softmax_lse=True), half)
        arguments = op.on_device(values)
        for tensors in (values, arguments):
            tensors["v_cache"] = tensors["k_cache"][..., :value_size]
        op.check(values, {k: v.cpu() for k, v in op.invoke(arguments).items()})

    @each_half
    @pytest.mark.parametrize("queries", [4, 15, 140])
    def test_tree_masks_and_image_spans(self, op, half, queries):
        lengths = Given([1290, queries, 2])
        sample = sample_of(3, queries, 1296, 4, 1, 128, page=16, cache_seqlens=lengths)
        spans = [image_mask(queries, queries, [(i, queries // 2)]) for i in range(3)]
        for mask, causal in [
            (tree_mask(queries, queries), True),
            (torch.stack(spans), False),
        ]:
            options = dict(new_token_mask=Given(mask, torch.bool), causal=causal)
            op.check(op.values(sample | options, half))

    def test_threads_and_graphs_with_large_and_small_batches(self, gpu_op):
        """One kernel serves both, with different amounts of shared memory."""
        large, small = (
            gpu_op.on_device(
                gpu_op.values(sample_of(n, 1, 32, 8, 8, 128), torch.bfloat16)
            )
            for n in (100, 1)
        )
        expected = gpu_op(**large)
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda x: gpu_op(**x), [large, small] * 200))
        assert_same_bits(results[-2], expected)
        with capture() as graph:
            out = gpu_op(**large)
            gpu_op(**small)
        graph.replay()
        assert_same_bits(out, expected)

    def test_unused_entries_may_hold_anything(self, op, float_dtype):
        limits = dict(cache_leftpad=Given([20]), cache_seqlens=Given([2500]))
        values = op.values(sample_of(1, 1, 4096, page=16, **limits), float_dtype)
        expected = op.results(values)
        table = values["block_table"][0]
        unused = torch.cat([torch.arange(20), torch.arange(2500, 4096)])
        for name in ("k_cache", "v_cache"):
            values[name][table[unused // 16].long(), unused % 16] = math.nan
        table[0], table[157:] = 2**31 - 1, -1
        assert_same_bits(op.results(values), expected)

    def test_one_graph_serves_every_length(self, gpu_op):
        sample = sample_of(2, 1, 8192, 8, 2, 128, page=16, cache_seqlens=Given([1, 1]))
        values = gpu_op.values(sample, torch.bfloat16)
        arguments = gpu_op.on_device(values)
        with capture() as graph:
            out = gpu_op(**arguments)
        for lengths in ([8192, 3], [0, 700], [4097, 4096]):
            values["cache_seqlens"] = torch.tensor(lengths)
            arguments["cache_seqlens"].copy_(values["cache_seqlens"])
            graph.replay()
            gpu_op.check(values, {"out": out.cpu()})

    @pytest.mark.parametrize(
        ("name", "stray"),
        [
            ("cache_batch_idx", 2),
            ("cache_batch_idx", -1),
            ("cache_leftpad", 9),
            ("cache_leftpad", -1),
        ],
    )
    def test_a_row_or_padding_out_of_range(self, op, float_dtype, name, stray):
        values = op.values(sample_of(2, 1, 8, **{name: Given([0, 1])}), float_dtype)
        expected = op.results(values)
        values[name][1], expected["out"][1] = stray, 0
        if op.device == "cpu":
            return op.assert_refused(IndexError, f"`{name}` must hold indexes", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    def test_extreme_scales_and_softcaps(self, op, float_dtype):
        for options in EXTREME_FLASH_OPTIONS:
            check_extreme_factors(op, sample_of(2, 1, 110, **options), float_dtype)


class TestAppending(Appending):
    test_a_lower_instruction_set = None  # TestReading's runs the whole file.

    @each_float8
    @pytest.mark.parametrize("variant", ["plain", "rotated", "float8_queries"])
    def test_new_tokens_are_quantized(self, op, float_dtype, float8, variant):
        sample = sample_of(2, 3, 32, new=3, page=16, cache_seqlens=Given([14, 0]))
        sample = with_float8(sample | descales(2, 2) | dict(causal=True), float8)
        if variant == "rotated":
            sample |= rotary_tables(32, 24)
        elif variant == "float8_queries":
            sample = with_dtype(sample, float8, "q") | dict(out=T(2, 3, 4, 64))
        values = op.values(sample, float_dtype)
        values["k"] = values["k"].round().clamp(-7, 7)  # These rotate exactly.
        values["v"][..., :2] = torch.tensor([6e4, -6e4])
        values["v_descale"].clamp_(max=1)  # So those saturate in either format.
        op.check(values)

    def test_descales_divide_what_any_cache_gets(self, op, float_dtype):
        factors = Given([[0.5, 4.0], [2.0, 0.25]], torch.float32)
        sample = sample_of(2, 3, 9, new=3, cache_seqlens=4, k_descale=factors)
        op.check(
            op.values(sample | dict(v_descale=Given(8.0, torch.float32)), float_dtype)
        )

    def test_values_within_the_keys_cannot_be_appended_to(self, op):
        sample = sample_of(2, 1, 8, new=1, cache_seqlens=0, v=T(2, 1, 2, 32))
        arguments = op.on_device(op.values(sample))
        arguments["v_cache"] = arguments["k_cache"][..., :32]
        op.assert_refused(ValueError, "must not overlap", arguments)

    def test_a_refused_call_appends_nothing(self, cpu_op):
        values = cpu_op.values(self.samples[2])
        short = {k: values[k][:47] for k in ("rotary_cos", "rotary_sin")}
        cpu_op.assert_refused(IndexError, "must have 48 positions", values | short)
        negative = dict(v_descale=torch.tensor(-1.0))
        cpu_op.assert_refused(ValueError, "`v_descale` must be", values | negative)
        values["block_table"][0, -1] = -1
        cpu_op.assert_refused(IndexError, "`block_table` must hold indexes", values)

    @native_only
    def test_takes_flash_attns_own_order(self, cpu_op):
        values = cpu_op.values(sample_of(2, 3, 8))
        first = [values[k] for k in ("q", "k_cache", "v_cache")] + 8 * [None]
        for scale in (None, 0.3):
            expected = cpu_op(**values, softmax_scale=scale, causal=True)
            result = ops.flash_attn_with_kvcache(*first, scale, True)
            assert torch.equal(result, expected)
