import math

import pytest
import torch

from infini import ops
from ops.flash_attn_varlen_func.flash_attn_varlen_func_testing import (
    Record,
    paged_sample_of,
    sample_of,
    with_value_size,
)
from ops.kernels.attention.attention_testing import (
    E4M3,
    E5M2,
    EXTREME_FLASH_OPTIONS,
    Bools,
    Q,
    Sinks,
    Slopes,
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

# Each sequence's queries and keys. With 4 heads in a group, a decode has up to 16 rows
# and a draft up to 64.
_BATCHES = {
    "decode": ([1, 1, 4, 1], [1500, 1, 333, 64]),
    "drafts": ([5, 16, 9], [1100, 16, 200]),
    "prefill": ([140, 131], [140, 300]),
    "mixed": ([1, 130, 6, 0, 1], [1100, 200, 300, 5, 70]),
}
_each_batch = pytest.mark.parametrize("batch", _BATCHES.values(), ids=_BATCHES)

# Queries, keys, heads and KV heads, for each way that low-latency decode is launched.
_SHORT_DECODES = {
    "one block": ([1], [37], 4, 1),
    "a large cluster": ([1], [5003], 6, 2),
    "small clusters": ([2, 0, 1, 2, 1, 2], [1900, 5, 0, 1, 193, 385], 16, 4),
    "small blocks": ([1] * 70, list(range(1, 280, 4)), 8, 8),
}


class TestFlashAttnVarlenFunc(Record):
    @each_half
    def test_every_head_size(self, op, half):
        for size in range(8, 257, 8):
            op.check(
                op.values(sample_of([75, 1], [140, 70], 2, 1, size, causal=True), half)
            )

    @pytest.mark.parametrize("page", [None, 1, 16, 48, 256])
    @pytest.mark.parametrize("size", [64, 128, 256])
    def test_long_sequences_beside_single_tokens(self, op, page, size):
        sample = sample_of([300, 1, 129, 1], [700, 2500, 129, 1], 4, 1, size, page)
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
        sample = sample_of([390, 260], [520, 140], 4, 2, 128, return_attn_probs=True)
        op.check(op.values(sample | options, float_dtype))

    @each_half
    @_each_batch
    def test_large_heads_and_narrower_values(self, op, batch, half):
        sizes = [(192, 128), (256, 256), (264, 264), (320, 320), (512, 512), (576, 512)]
        for i, (size, value_size) in enumerate(sizes):
            sample = paged_sample_of(*batch, 4, 1, size, page=[16, 64][i % 2])
            op.check(op.values(with_value_size(sample, value_size), half))

    @each_half
    @pytest.mark.parametrize(
        ("size", "value_size"), [(192, 128), (320, 320), (512, 512)]
    )
    def test_large_heads_with_packed_keys(self, op, half, size, value_size):
        sample = with_value_size(
            sample_of([270, 70], [270, 333], 2, 2, size), value_size
        )
        for options in (dict(causal=True), dict(window_size=(100, 9), softcap=2.0)):
            op.check(op.values(sample | options, half))

    @each_half
    @each_float8
    @_each_batch
    @pytest.mark.parametrize("size", [64, 128, 256])
    def test_float8_caches(self, op, size, batch, float8, half):
        sample = paged_sample_of(*batch, size=size, **descales(len(batch[0]), 2))
        sample["out"] = T(*sample["q"].shape)
        for names in ("kv", "qkv"):
            values = op.values(with_dtype(sample, float8, *names), half)
            op.check(spread_magnitudes(values, "v"))

    @pytest.mark.parametrize("page", [4, 8, 64])
    @pytest.mark.parametrize(("size", "value_size"), [(96, 64), (192, 128), (512, 512)])
    def test_float8_with_any_heads_and_pages(self, op, size, value_size, page):
        sample = paged_sample_of(*_BATCHES["mixed"], 4, 1, size, page)
        for names in ("kv", "qkv"):
            variant = with_dtype(with_value_size(sample, value_size), E4M3, *names)
            op.check(op.values(variant, torch.bfloat16))

    @_each_batch
    def test_float8_with_other_dtypes_and_options(self, op, batch):
        sample = paged_sample_of(
            *batch, size=128, page=48, s_aux=Sinks(8), **descales(2)
        )
        cached = with_dtype(sample, E4M3, "k", "v")
        packed = with_dtype(sample_of(*batch, 8, 2, 80, **descales()), E4M3, *"qkv")
        for variant, dtype in [
            (with_dtype(cached, E5M2, "q"), torch.bfloat16),
            (with_dtype(sample, E4M3, "q"), torch.float16),
            (cached | dict(window_size=(70, 0), softcap=1.5), torch.bfloat16),
            (cached | dict(alibi_slopes=Slopes(8)), torch.float16),
            (cached, torch.float32),
            (packed, torch.bfloat16),
        ]:
            op.check(op.values(variant, dtype))

    @each_half
    @pytest.mark.parametrize("queries", [1, 130])
    def test_scores_that_rise_from_far_below_zero(self, op, half, queries):
        values = op.values(sample_of([queries], [1000], 2, 2, 128), half)
        values["q"][..., 0] = 8
        values["k"][..., 0] = torch.linspace(-200, -40, 1000)[:, None]
        op.check(values)

    @each_half
    @each_float8
    @pytest.mark.parametrize("queries", [1, 130])
    def test_every_float8_value_is_read_exactly(self, op, queries, float8, half):
        """With one key, the output is its value."""
        every = torch.arange(256).to(torch.uint8).view(float8).view(1, 2, 128)
        finite = torch.where(every.float().isfinite(), every.float(), 0).to(float8)
        sample = with_dtype(sample_of([queries], [1], 2, 2, 128), float8, "k", "v")
        out = op.run(op.values(sample, half) | dict(v=finite))
        assert torch.equal(out.float(), finite.float().expand_as(out))

    @each_half
    @pytest.mark.parametrize(
        ("queries", "keys", "heads", "size"),
        [
            ([1, 1, 1], [9000, 1025, 3], 4, 128),
            ([7, 1], [5000, 2049], 4, 256),
            ([100], [5000], 2, 128),
            ([1700], [1700], 1, 64),
        ],
        ids=["decode", "drafts", "chunk", "prompt"],
    )
    def test_too_few_tiles_to_fill_a_card(self, op, half, queries, keys, heads, size):
        sample = paged_sample_of(queries, keys, heads, 1, size)
        options = dict(s_aux=Sinks(heads, half), **descales(len(keys), 1))
        op.check(op.values(sample, half))
        op.check(op.values(sample | options, half))

    @each_half
    @pytest.mark.parametrize("size", [64, 128])
    @pytest.mark.parametrize("batch", _SHORT_DECODES.values(), ids=_SHORT_DECODES)
    def test_short_decodes(self, op, batch, size, half):
        queries, _, heads, _ = batch
        padded = dict(q=Q(sum(queries) + 1, heads, size))
        for page, options in [
            (16, {}),
            (7, dict(window_size=(300, 0))),
            (64, dict(s_aux=Sinks(heads, half), softmax_scale=-0.2, causal=False)),
        ]:
            sample = paged_sample_of(*batch, size, page, **padded, **options)
            values = spread_magnitudes(op.values(sample, half), "v")
            op.check(values, op.run_guarded(values | dict(max_seqlen_q=2)))

    def test_a_short_decode_reads_only_its_own_keys(self, gpu_op):
        sample = paged_sample_of([1, 1, 1], [700, 41, 90], size=128, max_seqlen_q=1)
        values = gpu_op.values(sample, torch.bfloat16)
        table = values["block_table"]
        for name in "kv":
            values[name][table[0, 5]] = values[name][table[0, 30]] = 0
        expected = gpu_op.results(values)
        for name in "kv":
            values[name][table[0, 5]] = values[name][table[1, 2], 9:] = math.nan
        table[0, 5], table[0, 30] = -1, 2**31 - 1
        values["seqused_k"][2] = 2**31 - 1
        expected["out"][2], expected["softmax_lse"][:, 2] = 0, -math.inf
        assert_same_bits(gpu_op.run_guarded(values, expected), expected)

    @pytest.mark.parametrize("real", [[1, 1, 1], [150, 1, 7]], ids=["decode", "mixed"])
    def test_many_empty_sequences(self, op, real):
        queries, keys = [0] * 1300, [0] * 1300
        for place, count, length in zip(
            [70, 1100, 1101], real, [200, 1100, 7], strict=True
        ):
            queries[place], keys[place] = count, length
        keys[5] = keys[1200] = 30
        sample = paged_sample_of(
            queries, keys, page=64, s_aux=Sinks(8), **descales(1300, 2)
        )
        values = op.values(sample | dict(q=Q(sum(real) + 3, 8, 64)), torch.bfloat16)
        op.check(values, op.run_guarded(values))

    @pytest.mark.parametrize(
        "queries", [[1, 1, 2], [140, 1, 200]], ids=["decode", "mixed"]
    )
    def test_a_sink_without_keys_is_the_lse(self, op, float_dtype, queries):
        sample = paged_sample_of(queries, [0, 1100, 1], s_aux=Sinks(8, float_dtype))
        values = op.values(sample, float_dtype)
        values["s_aux"][1] = -math.inf
        results = op.run_guarded(values)
        op.check(values, results)
        assert not results["out"][0].any()
        torch.testing.assert_close(
            results["softmax_lse"][:, 0], values["s_aux"].float()
        )

    @each_half
    @pytest.mark.parametrize("size", [64, 128, 256])
    def test_tree_masks(self, op, half, size):
        for queries, width in [([4, 1, 3], 4), ([16, 7, 1], 16), ([70, 33, 1], 41)]:
            mask = Given(torch.cat([tree_mask(n, width) for n in queries]), torch.bool)
            sample = paged_sample_of(queries, [1290, queries[1], 64], size=size)
            op.check(op.values(sample | dict(new_token_mask=mask), half))
        cached = with_dtype(sample, E4M3, "k", "v")
        options = dict(new_token_mask=mask, window_size=(50, 0), s_aux=Sinks(8))
        op.check(op.values(cached | options, half))

    @each_half
    @pytest.mark.parametrize("size", [64, 128, 256])
    def test_image_spans(self, op, half, size):
        masks = [
            image_mask(400, 400, [(10, 150), (250, 390)]),
            image_mask(1, 400, []),
            image_mask(90, 400, [(0, 33)]),
        ]
        sample = paged_sample_of([400, 1, 90], [437, 300, 90], 2, 1, size, causal=False)
        mask = Given(torch.cat(masks), torch.bool)
        op.check(op.values(sample | dict(new_token_mask=mask), half))

    @pytest.mark.parametrize("queries", [[3, 2], [140, 2]], ids=["decode", "mixed"])
    def test_a_mask_may_hide_every_key_and_what_it_hides_has_no_effect(
        self, op, queries
    ):
        sample = sample_of(
            queries, [queries[0], 1], new_token_mask=Bools(sum(queries), 99)
        )
        values = op.values(sample | dict(return_softmax_lse=True), torch.bfloat16)
        values["new_token_mask"][:, 1] = False
        values["new_token_mask"][0] &= queries[0] > 99
        expected = op.results(values)
        op.check(values, expected)
        assert not expected["out"][-2:].any()
        values["k"][1] = values["v"][1] = 1e4
        op.assert_alike(op.results(values), expected)

    @_each_batch
    @pytest.mark.parametrize("dtype_of_cache", [torch.bfloat16, E4M3], ids=str)
    def test_a_call_as_vllm_makes_it(self, op, batch, dtype_of_cache):
        sample = paged_sample_of(
            *batch, size=128, s_aux=Sinks(8, torch.bfloat16), **descales()
        )
        values = op.values(with_dtype(sample, dtype_of_cache, *"qkv"))
        given = op.on_device(values)
        cache = torch.cat([given["k"], given["v"]], -1)
        scales = {name: given[name].expand(len(batch[0]), 2) for name in descales()}
        by_head = cache.transpose(1, 2).contiguous().transpose(1, 2)
        for layout, window in [(cache, None), (by_head, [127, 0])]:
            k, v = layout.split(128, -1)
            out = torch.empty_like(given["q"], dtype=torch.bfloat16)
            result = op(
                q=given["q"],
                k=k,
                v=v,
                out=out,
                cu_seqlens_q=given["cu_seqlens_q"],
                max_seqlen_q=max(batch[0]),
                seqused_k=given["seqused_k"],
                max_seqlen_k=max(batch[1]),
                softmax_scale=128**-0.5,
                causal=True,
                alibi_slopes=None,
                window_size=window,
                block_table=given["block_table"],
                softcap=0,
                num_splits=32,
                s_aux=given["s_aux"],
                **scales,
            )
            assert result is out
            op.check(values | dict(window_size=window or (-1, -1)), {"out": out.cpu()})

    def test_lengths_replace_the_starts_of_paged_keys(self, op):
        values = op.values(paged_sample_of([2, 5], [40, 17]), torch.float16)
        starts = dict(cu_seqlens_k=torch.tensor([9, 2, -1]))
        assert_same_bits(op.results(values | starts), op.results(values))

    @pytest.mark.parametrize("page", [None, 16])
    @pytest.mark.parametrize("stray", [-1, 33, 2**63 - 1])
    def test_seqused_k_out_of_range(self, op, page, stray):
        lengths = Given([30, 25], torch.int64)
        sample = sample_of([20, 20], [30, 30], page=page, seqused_k=lengths)
        values = op.values(sample, torch.bfloat16)
        expected = op.results(values)
        values["seqused_k"][1], expected["out"][20:] = stray, 0
        if op.device == "cpu":
            return op.assert_refused(IndexError, "`seqused_k` must", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @pytest.mark.parametrize("name", descales())
    def test_descales_out_of_range(self, op, name):
        sample = with_dtype(
            paged_sample_of([1, 70], [90, 70], **descales(2, 2)), E4M3, "k", "v"
        )
        values = op.values(sample, torch.bfloat16)
        expected = op.results(values)
        for stray in (-1.0, math.inf, math.nan):
            values[name][1, 1] = stray
            if op.device == "cpu":
                op.assert_refused(ValueError, f"`{name}` must be finite", values)
            else:
                results = op.run_guarded(values, expected)
                assert_same_bits(results["out"][:1], expected["out"][:1])

    @_each_batch
    def test_descales_of_zero(self, op, batch):
        sample = paged_sample_of(*batch, **descales(len(batch[0]), 2))
        values = op.values(with_dtype(sample, E4M3, "k", "v"), torch.bfloat16)
        values["q_descale"][0, 0] = values["k_descale"][1, 1] = 0
        values["v_descale"][0, 1] = 0
        op.check(values)

    @_each_batch
    def test_unused_float8_entries_may_hold_anything(self, op, batch):
        values = op.values(
            with_dtype(paged_sample_of(*batch, size=128), E4M3, "k", "v"), torch.float16
        )
        expected = op.results(values)
        for table, length in zip(values["block_table"], batch[1], strict=True):
            if length % 16:
                for name in "kv":
                    values[name].view(torch.uint8)[
                        table[length // 16], length % 16 :
                    ] = 255
        assert_same_bits(op.results(values), expected)

    def test_extreme_scales_and_softcaps(self, op, float_dtype):
        for options in EXTREME_FLASH_OPTIONS:
            sample = sample_of([70, 1], [110, 40], causal=True, **options)
            check_extreme_factors(op, sample, float_dtype)

    def test_the_lse_and_a_window_hold_over_a_long_sequence(self, gpu_op):
        sample = sample_of([140, 1], [17000, 40], 2, 1, 128, return_attn_probs=True)
        for options in [dict(causal=True), dict(window_size=(8200, 0), softcap=9.0)]:
            gpu_op.check(gpu_op.values(sample | options, torch.float16))

    @pytest.mark.parametrize(("heads", "size"), [(8, 64), (6, 64), (8, 256)])
    def test_many_more_tiles_than_multiprocessors(self, op, heads, size):
        lengths = [45, 1, 7] * 60
        sample = sample_of(lengths, lengths, heads, 2, size, causal=True)
        op.check(op.values(sample, torch.bfloat16))

    @pytest.mark.parametrize("queries", [[1, 1, 1], [1, 150]], ids=len)
    def test_padding_beside_single_tokens_gets_zeros(self, op, queries):
        sample = sample_of(queries, [1100] * len(queries), page=256)
        padded = dict(q=Q(sum(queries) + 9, 4, 64), return_attn_probs=True)
        values = op.values(sample | padded, torch.bfloat16)
        op.check(values, op.run_guarded(values))

    def test_tokens_in_no_sequence_get_zeros_and_touch_none(self, op, float_dtype):
        starts = Given([3, 140, 170])
        sample = sample_of([200], [200], cu_seqlens_q=starts, cu_seqlens_k=starts)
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
        sample = sample_of([], keys, page=256, cu_seqlens_q=Given(starts, torch.int32))
        values = op.values(sample | dict(q=Q(170, 4, 64)), torch.bfloat16)
        if op.device == "cpu":
            return op.assert_refused(ValueError, "must never fall", values)
        later = {
            k: values[k][1:] for k in ("cu_seqlens_q", "cu_seqlens_k", "block_table")
        }
        op.check(values | later, op.run_guarded(values))

    def test_what_no_query_sees_may_hold_anything(self, op, float_dtype):
        sample = sample_of([150], [410], page=16, window_size=(100, 0))
        values = op.values(sample, float_dtype)
        expected = op.results(values)
        table = values["block_table"][0]
        for name in "kv":
            values[name][table[:10].long()] = values[name][table[25], 10:] = math.nan
        table[:10] = 2**31 - 1
        assert_same_bits(op.results(values), expected)

    @pytest.mark.parametrize("cache", [torch.bfloat16, E4M3], ids=str)
    def test_nan_in_a_sequence_reaches_no_later_tile(self, op, cache):
        """A short sequence takes a step's buffers after one that filled them."""
        lengths = [256, 20] * 40
        sample = with_dtype(paged_sample_of(lengths, lengths), cache, "k", "v")
        values = op.values(sample, torch.bfloat16)
        expected = op.results(values)["out"]
        for name in "kv":
            values[name].view(torch.uint8)[values["block_table"][::2, :16]] = 255
        is_short = torch.arange(len(expected)) % 276 >= 256
        assert_same_bits(op.results(values)["out"][is_short], expected[is_short])

    @native_only
    def test_the_threads_that_size_the_tasks_change_no_bit(self, cpu_op):
        sample = sample_of([330, 40], [400, 300], 8, 2, causal=True)
        values = cpu_op.values(sample, torch.bfloat16)
        before, results = ops.get_num_threads(), []
        try:
            for count in (1, 16):
                ops.set_num_threads(count)
                results.append(cpu_op.results(values))
        finally:
            ops.set_num_threads(before)
        assert_same_bits(*results)

    def test_a_wrong_hint_only_chooses_the_kernel(self, op):
        queries, keys = [150, 1, 40, *[0] * 300], [1300, 70, 40, *[0] * 300]
        sample = sample_of(queries, keys, page=16, causal=True)
        values = op.values(sample, torch.bfloat16)
        op.check(values, op.run_guarded(values | dict(max_seqlen_q=1)))

    def test_a_wrong_hint_in_a_short_decode(self, op):
        sample = paged_sample_of([7, 1, *[0] * 7], [388, 70, *[0] * 7], 6, 2)
        values = op.values(sample, torch.bfloat16)
        op.check(values, op.run_guarded(values | dict(max_seqlen_q=1)))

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
        values = op.values(sample_of([20, 20], [30, 30], page=page), float_dtype)
        expected = op.results(values)
        expected["out"][20:] = 0
        values[name] = torch.tensor(wrong, dtype=torch.int32)
        if op.device == "cpu":
            return op.assert_refused(error, f"`{name}` {message}", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @pytest.mark.parametrize("stray", [-1, 99])
    def test_a_page_out_of_range(self, op, float_dtype, stray):
        values = op.values(sample_of([140], [200], page=16), float_dtype)
        for name in "kv":
            values[name][values["block_table"][0, 3]] = 0
        expected = op.results(values)
        values["block_table"][0, 3] = stray
        if op.device == "cpu":
            return op.assert_refused(IndexError, f"got {stray} at (0, 3)", values)
        assert_same_bits(op.run_guarded(values, expected), expected)

    @native_only
    def test_takes_flash_attns_own_order(self, cpu_op):
        values = cpu_op.values(sample_of([9, 3], [9, 5]))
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
        pair = ops.flash_attn_varlen_func(**values, return_softmax_lse=True)
        torch.testing.assert_close(pair, (out, lse), rtol=0, atol=0)
        given = torch.empty(8, 5)
        assert ops.flash_attn_varlen_func(**values, softmax_lse=given)[1] is given
        assert torch.equal(given, lse)
