import concurrent.futures
import math

import pytest
import torch

from infini import ops
from ops.kernels.attention.attention_testing import (
    E4M3,
    EXTREME_FLASH_OPTIONS,
    AttentionTests,
    Bools,
    Q,
    Sinks,
    Slopes,
    check_extreme_factors,
    check_results,
    descales,
    each_float8,
    each_half,
    flash_attend,
    image_mask,
    output_dtype,
    spread_magnitudes,
    tree_mask,
    unpaged,
    with_dtype,
)
from tests.harness import Given, Index, N, OperatorTest, Refused, T, native_only
from tests.harness.compare import assert_equal, assert_same_bits
from tests.harness.devices import capture


def _sample(
    batch,
    queries,
    length,
    heads=4,
    kv_heads=2,
    size=64,
    new=None,
    page=None,
    rows=None,
    **others,
):
    sample = dict(q=Q(batch, queries, heads, size))
    cache = (rows or batch, length, kv_heads, size)
    if page:
        pages = cache[0] * length // page
        order = torch.randperm(pages, generator=torch.Generator().manual_seed(0))
        sample["block_table"] = Given(order.view(cache[0], -1))
        cache = (pages, page, kv_heads, size)
    if new is not None:
        sample |= dict(k=T(batch, new, kv_heads, size), v=T(batch, new, kv_heads, size))
    return sample | dict(k_cache=T(*cache), v_cache=T(*cache)) | others


def _with_float8(sample, dtype):
    return with_dtype(sample, dtype, "k_cache", "v_cache")


class _Angles(T):
    """Sixteenths, whose products with half types are exact."""

    def values(self, dtype, rows, generator):
        steps = torch.randint(-16, 17, self.shape, generator=generator)
        return (steps / 16).to(self.dtype or dtype)


def _rotary(positions, pairs, dtype=None):
    return dict.fromkeys(
        ["rotary_cos", "rotary_sin"], _Angles(positions, pairs, dtype=dtype)
    )


def _rotated(x, positions, cos, sin, interleaved):
    width = 2 * cos.shape[1]
    first = slice(0, width, 2) if interleaved else slice(0, width // 2)
    second = slice(1, width, 2) if interleaved else slice(width // 2, width)
    cos, sin = cos[positions][:, :, None], sin[positions][:, :, None]
    turned = x.clone()
    turned[..., first] = x[..., first] * cos - x[..., second] * sin
    turned[..., second] = x[..., first] * sin + x[..., second] * cos
    return turned


def _stored(tokens, descale, dtype):
    """Returns new tokens as a cache of `dtype` holds them."""
    if descale is None and dtype.itemsize > 1:
        return tokens
    stored = tokens.float()
    if descale is not None:
        stored = stored / torch.atleast_2d(descale.float())[:, None, :, None]
    if dtype.itemsize == 1:
        stored = stored.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return stored.to(dtype).to(tokens.dtype)


class _KvcacheTest(AttentionTests, OperatorTest):
    any_rank = False

    @staticmethod
    def reference(
        q,
        k_cache,
        v_cache,
        rounded,
        k=None,
        v=None,
        rotary_cos=None,
        rotary_sin=None,
        cache_seqlens=None,
        cache_batch_idx=None,
        cache_leftpad=0,
        block_table=None,
        rotary_interleaved=True,
        num_splits=0,
        return_softmax_lse=False,
        out=None,
        cache_dtype=torch.float64,
        **options,
    ):
        rows = torch.arange(len(q)) if cache_batch_idx is None else cache_batch_idx
        table = rows[:, None] if block_table is None else block_table[rows]
        page = k_cache.shape[1]
        lengths = page * table.shape[1] if cache_seqlens is None else cache_seqlens
        lengths = torch.as_tensor(lengths).expand(len(q))[:, None]
        if k is not None:
            positions = lengths + torch.arange(k.shape[1])
            if rotary_cos is not None:
                advances = options.get("causal") or "window_size" in options
                angles = (rotary_cos, rotary_sin, rotary_interleaved)
                q = rounded(
                    _rotated(
                        q, lengths + torch.arange(q.shape[1]) * bool(advances), *angles
                    )
                )
                k = rounded(_rotated(k, positions, *angles))
            places = (table.gather(1, positions // page), positions % page)
            k_cache[places] = _stored(k, options.get("k_descale"), cache_dtype)
            v_cache[places] = _stored(v, options.get("v_descale"), cache_dtype)
            lengths = lengths + k.shape[1]
        keys, values = unpaged(k_cache, table), unpaged(v_cache, table)
        return (
            flash_attend(q, keys, values, lengths, cache_leftpad, **options),
            k_cache,
            v_cache,
        )

    @classmethod
    def check(cls, op, values, results, float_dtype):
        cache_dtype = dict(cache_dtype=values["k_cache"].dtype)
        exact, *caches = op.exact(values | cache_dtype, float_dtype)
        assert results["out"].dtype == output_dtype(values, "q", "k_cache")
        lse = results["softmax_lse"].mT[..., None] if "softmax_lse" in results else None
        check_results(op, exact, results["out"], lse)
        for name, cache in zip(op.mutated(values), caches, strict=False):
            if (
                cache.dtype != torch.float32 == results[name].dtype
                and "rotary_cos" in values
            ):
                torch.testing.assert_close(results[name], cache.float())
            else:
                assert_equal(results[name], cache.to(results[name].dtype))


class TestReading(_KvcacheTest):
    samples = (
        _sample(N, 1, 12, 8, 2, cache_seqlens=Index(N, below=13)),
        _sample(N, 1, 2, 1, 1, 8),
        _sample(
            3,
            1,
            208,
            8,
            1,
            128,
            page=16,
            cache_seqlens=Given([208, 0, 97]),
            return_softmax_lse=True,
        ),
        _sample(
            2,
            3,
            140,
            page=7,
            cache_seqlens=Given([2, 140]),
            causal=True,
            return_softmax_lse=True,
        ),
        _sample(
            2,
            40,
            130,
            3,
            3,
            80,
            rows=4,
            cache_batch_idx=Given([3, 3]),
            cache_seqlens=111,
            window_size=(9, 2),
        ),
        _sample(
            2,
            2,
            120,
            cache_leftpad=Given([30, 119]),
            alibi_slopes=Slopes(2, 4),
            softcap=2.0,
        ),
        _sample(
            2, 1, 2200, 2, 1, 16, cache_seqlens=Given(2150, torch.int64), num_splits=3
        ),
        _sample(2, 1, 0),
        _sample(2, 3, 0, s_aux=Sinks(4), return_softmax_lse=True),
        _with_float8(
            _sample(3, 1, 96, page=16, s_aux=Sinks(4), **descales(3, 2)), E4M3
        ),
        _sample(
            2,
            5,
            70,
            v_cache=T(2, 70, 2, 24),
            new_token_mask=Bools(5, 7),
            cache_seqlens=Given([3, 61]),
            return_softmax_lse=True,
        ),
    )
    long_sums = (_sample(N, 1, 1600, 2, 1, 8, cache_seqlens=Index(N, below=1601)),)
    refused = (
        Refused(ValueError, "`q` must have rank 4", **_sample(2, 1, 8, q=T(2, 4, 64))),
        Refused(
            ValueError,
            "`v_cache` must have shape",
            **_sample(2, 1, 8, v_cache=T(2, 7, 2, 64)),
        ),
        Refused(
            ValueError,
            "`new_token_mask` must broadcast to (2, 3, 4)",
            **_sample(2, 3, 8, new_token_mask=Bools(2, 4)),
        ),
        Refused(
            ValueError,
            "`new_token_mask` must have rank",
            **_sample(2, 3, 8, new_token_mask=Bools()),
        ),
        Refused(ValueError, "a row for each of 2", **_sample(2, 1, 8, rows=1)),
        Refused(
            ValueError,
            "`block_table` must have a row",
            **_sample(2, 1, 8, page=4, rows=1),
        ),
        Refused(
            ValueError,
            "`cache_seqlens` must have shape (2,)",
            **_sample(2, 1, 8, cache_seqlens=Given([1])),
        ),
        Refused(IndexError, "below 9, got 9", **_sample(2, 1, 8, cache_seqlens=9)),
        Refused(
            TypeError,
            "`cache_seqlens` must have one of",
            **_sample(2, 1, 8, cache_seqlens=1.5),
        ),
    )

    @pytest.mark.parametrize(
        ("heads", "kv_heads", "queries"), [(8, 2, 1), (7, 1, 1), (32, 1, 1), (4, 2, 5)]
    )
    @pytest.mark.parametrize("page", [None, 16])
    def test_long_caches_of_any_filling(
        self, op, float_dtype, heads, kv_heads, queries, page
    ):
        lengths = Given([3104, 1, 0, 2049])
        size = 128 if op.device != "cpu" else 32
        sample = _sample(
            4, queries, 3104, heads, kv_heads, size, page=page, cache_seqlens=lengths
        )
        op.check(
            op.values(sample | dict(causal=True, return_softmax_lse=True), float_dtype)
        )

    @pytest.mark.parametrize("size", [64, 128, 192, 256])
    @pytest.mark.parametrize("kv_heads", [6, 7])
    def test_more_sequences_than_a_card_holds_at_once(self, gpu_op, kv_heads, size):
        lengths = Given([i * 37 % 145 for i in range(100)])
        sample = _sample(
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
        sample = _sample(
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
        sample = _with_float8(sample, float8) | dict(out=T(*sample["q"].shape))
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
        sample = _sample(2, queries, 1152, 16, 1, size, page=64, cache_seqlens=lengths)
        values = op.values(sample | dict(causal=True, return_softmax_lse=True), half)
        arguments = op.on_device(values)
        for tensors in (values, arguments):
            tensors["v_cache"] = tensors["k_cache"][..., :value_size]
        op.check(values, {k: v.cpu() for k, v in op.invoke(arguments).items()})

    @each_half
    @pytest.mark.parametrize("queries", [4, 15, 140])
    def test_tree_masks_and_image_spans(self, op, half, queries):
        lengths = Given([1290, queries, 2])
        sample = _sample(3, queries, 1296, 4, 1, 128, page=16, cache_seqlens=lengths)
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
                gpu_op.values(_sample(n, 1, 32, 8, 8, 128), torch.bfloat16)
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
        values = op.values(_sample(1, 1, 4096, page=16, **limits), float_dtype)
        expected = op.results(values)
        table = values["block_table"][0]
        unused = torch.cat([torch.arange(20), torch.arange(2500, 4096)])
        for name in ("k_cache", "v_cache"):
            values[name][table[unused // 16].long(), unused % 16] = math.nan
        table[0], table[157:] = 2**31 - 1, -1
        assert_same_bits(op.results(values), expected)

    def test_one_graph_serves_every_length(self, gpu_op):
        sample = _sample(2, 1, 8192, 8, 2, 128, page=16, cache_seqlens=Given([1, 1]))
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
        values = op.values(_sample(2, 1, 8, **{name: Given([0, 1])}), float_dtype)
        expected = op.results(values)
        values[name][1], expected["out"][1] = stray, 0
        if op.device == "cpu":
            return op.assert_refused(IndexError, f"`{name}` must hold indexes", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    def test_extreme_scales_and_softcaps(self, op, float_dtype):
        for options in EXTREME_FLASH_OPTIONS:
            check_extreme_factors(op, _sample(2, 1, 110, **options), float_dtype)


class TestAppending(_KvcacheTest):
    test_a_lower_instruction_set = None  # TestReading's runs the whole file.

    samples = (
        _sample(N, 1, 3, 2, 2, new=1, cache_seqlens=Index(N, below=3)),
        _sample(N, 1, 2, 1, 1, 8, new=1, cache_seqlens=1, **_rotary(2, 4)),
        _sample(
            2,
            5,
            48,
            new=5,
            page=4,
            cache_seqlens=Given([43, 0]),
            causal=True,
            **_rotary(48, 32),
        ),
        _sample(
            2,
            3,
            40,
            new=2,
            cache_seqlens=30,
            rotary_interleaved=False,
            **_rotary(32, 12, torch.float32),
        ),
        _sample(
            2,
            20,
            60,
            2,
            1,
            200,
            new=20,
            rows=3,
            cache_seqlens=Given([7, 40]),
            cache_batch_idx=Given([2, 0]),
            cache_leftpad=Given([7, 11]),
            window_size=(15, 0),
            return_softmax_lse=True,
            **_rotary(60, 100),
        ),
        _sample(2, 1, 8, new=0, cache_seqlens=8),
        _with_float8(
            _sample(
                2, 3, 16, new=3, page=4, cache_seqlens=Given([13, 2]), **descales(2, 2)
            ),
            E4M3,
        ),
        _sample(
            2, 3, 9, new=3, cache_seqlens=5, v=T(2, 3, 2, 24), v_cache=T(2, 9, 2, 24)
        ),
    )
    refused = (
        Refused(ValueError, "`k` needs `cache_seqlens`", **_sample(2, 1, 8, new=1)),
        Refused(ValueError, "`k` needs `v`", **_sample(2, 1, 8, new=1, v=None)),
        Refused(
            IndexError, "below 7, got 7", **_sample(2, 1, 8, new=2, cache_seqlens=7)
        ),
        Refused(
            ValueError,
            "`k` must have shape",
            **_sample(2, 1, 8, new=1, cache_seqlens=0, k=T(2, 1, 4, 64)),
        ),
        Refused(
            ValueError, "`rotary_cos` needs `k`", **_sample(2, 1, 8, **_rotary(8, 4))
        ),
        Refused(
            ValueError,
            "at most 32",
            **_sample(2, 1, 8, new=1, cache_seqlens=0, **_rotary(8, 33)),
        ),
        *(
            Refused(
                error, message, **_sample(2, 1, 8, new=1, cache_seqlens=0) | changes
            )
            for error, message, changes in [
                (
                    ValueError,
                    "`v` must have shape (2, 1, 2, 32)",
                    dict(v_cache=T(2, 8, 2, 32)),
                ),
                (
                    TypeError,
                    "`v` must have dtype float32",
                    dict(v=T(2, 1, 2, 64, dtype=torch.float16)),
                ),
                (
                    TypeError,
                    "`q` must not be float8 with `rotary_cos`",
                    dict(q=T(2, 1, 4, 64, dtype=E4M3), **_rotary(8, 4)),
                ),
                (
                    ValueError,
                    "`v_cache` must have the head size of `q`",
                    dict(v=T(2, 1, 2, 8), v_cache=T(2, 8, 2, 8), **_rotary(8, 4)),
                ),
            ]
        ),
    )

    @each_float8
    @pytest.mark.parametrize("variant", ["plain", "rotated", "float8_queries"])
    def test_new_tokens_are_quantized(self, op, float_dtype, float8, variant):
        sample = _sample(2, 3, 32, new=3, page=16, cache_seqlens=Given([14, 0]))
        sample = _with_float8(sample | descales(2, 2) | dict(causal=True), float8)
        if variant == "rotated":
            sample |= _rotary(32, 24)
        elif variant == "float8_queries":
            sample = with_dtype(sample, float8, "q") | dict(out=T(2, 3, 4, 64))
        values = op.values(sample, float_dtype)
        values["k"] = values["k"].round().clamp(-7, 7)  # These rotate exactly.
        values["v"][..., :2] = torch.tensor([6e4, -6e4])
        values["v_descale"].clamp_(max=1)  # So those saturate in either format.
        op.check(values)

    def test_descales_divide_what_any_cache_gets(self, op, float_dtype):
        factors = Given([[0.5, 4.0], [2.0, 0.25]], torch.float32)
        sample = _sample(2, 3, 9, new=3, cache_seqlens=4, k_descale=factors)
        op.check(
            op.values(sample | dict(v_descale=Given(8.0, torch.float32)), float_dtype)
        )

    def test_values_within_the_keys_cannot_be_appended_to(self, op):
        sample = _sample(2, 1, 8, new=1, cache_seqlens=0, v=T(2, 1, 2, 32))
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
        values = cpu_op.values(_sample(2, 3, 8))
        first = [values[k] for k in ("q", "k_cache", "v_cache")] + 8 * [None]
        for scale in (None, 0.3):
            expected = cpu_op(**values, softmax_scale=scale, causal=True)
            result = ops.flash_attn_with_kvcache(*first, scale, True)
            assert torch.equal(result, expected)
