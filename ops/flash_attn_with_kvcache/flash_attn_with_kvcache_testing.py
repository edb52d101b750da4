"""The samples, refusals and reference from which the harness makes its cases."""

import torch

from ops.kernels.attention.attention_testing import (
    E4M3,
    AttentionTests,
    Bools,
    Q,
    Sinks,
    Slopes,
    check_results,
    descales,
    flash_attend,
    output_dtype,
    unpaged,
    with_dtype,
)
from tests.harness import Given, Index, N, OperatorTest, Refused, T
from tests.harness.compare import assert_equal


def sample_of(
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


def with_float8(sample, dtype):
    return with_dtype(sample, dtype, "k_cache", "v_cache")


class _Angles(T):
    """Sixteenths, whose products with half types are exact."""

    def values(self, dtype, rows, generator):
        steps = torch.randint(-16, 17, self.shape, generator=generator)
        return (steps / 16).to(self.dtype or dtype)


def rotary_tables(positions, pairs, dtype=None):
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


class _Record(AttentionTests, OperatorTest):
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


class Reading(_Record):
    samples = (
        sample_of(N, 1, 12, 8, 2, cache_seqlens=Index(N, below=13)),
        sample_of(N, 1, 2, 1, 1, 8),
        sample_of(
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
        sample_of(
            2,
            3,
            140,
            page=7,
            cache_seqlens=Given([2, 140]),
            causal=True,
            return_softmax_lse=True,
        ),
        sample_of(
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
        sample_of(
            2,
            2,
            120,
            cache_leftpad=Given([30, 119]),
            alibi_slopes=Slopes(2, 4),
            softcap=2.0,
        ),
        sample_of(
            2, 1, 2200, 2, 1, 16, cache_seqlens=Given(2150, torch.int64), num_splits=3
        ),
        sample_of(2, 1, 0),
        sample_of(2, 3, 0, s_aux=Sinks(4), return_softmax_lse=True),
        with_float8(
            sample_of(3, 1, 96, page=16, s_aux=Sinks(4), **descales(3, 2)), E4M3
        ),
        sample_of(
            2,
            5,
            70,
            v_cache=T(2, 70, 2, 24),
            new_token_mask=Bools(5, 7),
            cache_seqlens=Given([3, 61]),
            return_softmax_lse=True,
        ),
    )
    long_sums = (sample_of(N, 1, 1600, 2, 1, 8, cache_seqlens=Index(N, below=1601)),)
    refused = (
        Refused(
            ValueError, "`q` must have rank 4", **sample_of(2, 1, 8, q=T(2, 4, 64))
        ),
        Refused(
            ValueError,
            "`v_cache` must have shape",
            **sample_of(2, 1, 8, v_cache=T(2, 7, 2, 64)),
        ),
        Refused(
            ValueError,
            "`new_token_mask` must broadcast to (2, 3, 4)",
            **sample_of(2, 3, 8, new_token_mask=Bools(2, 4)),
        ),
        Refused(
            ValueError,
            "`new_token_mask` must have rank",
            **sample_of(2, 3, 8, new_token_mask=Bools()),
        ),
        Refused(ValueError, "a row for each of 2", **sample_of(2, 1, 8, rows=1)),
        Refused(
            ValueError,
            "`block_table` must have a row",
            **sample_of(2, 1, 8, page=4, rows=1),
        ),
        Refused(
            ValueError,
            "`cache_seqlens` must have shape (2,)",
            **sample_of(2, 1, 8, cache_seqlens=Given([1])),
        ),
        Refused(IndexError, "below 9, got 9", **sample_of(2, 1, 8, cache_seqlens=9)),
        Refused(
            TypeError,
            "`cache_seqlens` must have one of",
            **sample_of(2, 1, 8, cache_seqlens=1.5),
        ),
    )


class Appending(_Record):
    samples = (
        sample_of(N, 1, 3, 2, 2, new=1, cache_seqlens=Index(N, below=3)),
        sample_of(N, 1, 2, 1, 1, 8, new=1, cache_seqlens=1, **rotary_tables(2, 4)),
        sample_of(
            2,
            5,
            48,
            new=5,
            page=4,
            cache_seqlens=Given([43, 0]),
            causal=True,
            **rotary_tables(48, 32),
        ),
        sample_of(
            2,
            3,
            40,
            new=2,
            cache_seqlens=30,
            rotary_interleaved=False,
            **rotary_tables(32, 12, torch.float32),
        ),
        sample_of(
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
            **rotary_tables(60, 100),
        ),
        sample_of(2, 1, 8, new=0, cache_seqlens=8),
        with_float8(
            sample_of(
                2, 3, 16, new=3, page=4, cache_seqlens=Given([13, 2]), **descales(2, 2)
            ),
            E4M3,
        ),
        sample_of(
            2, 3, 9, new=3, cache_seqlens=5, v=T(2, 3, 2, 24), v_cache=T(2, 9, 2, 24)
        ),
    )
    refused = (
        Refused(ValueError, "`k` needs `cache_seqlens`", **sample_of(2, 1, 8, new=1)),
        Refused(ValueError, "`k` needs `v`", **sample_of(2, 1, 8, new=1, v=None)),
        Refused(
            IndexError, "below 7, got 7", **sample_of(2, 1, 8, new=2, cache_seqlens=7)
        ),
        Refused(
            ValueError,
            "`k` must have shape",
            **sample_of(2, 1, 8, new=1, cache_seqlens=0, k=T(2, 1, 4, 64)),
        ),
        Refused(
            ValueError,
            "`rotary_cos` needs `k`",
            **sample_of(2, 1, 8, **rotary_tables(8, 4)),
        ),
        Refused(
            ValueError,
            "at most 32",
            **sample_of(2, 1, 8, new=1, cache_seqlens=0, **rotary_tables(8, 33)),
        ),
        *(
            Refused(
                error, message, **sample_of(2, 1, 8, new=1, cache_seqlens=0) | changes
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
                    dict(q=T(2, 1, 4, 64, dtype=E4M3), **rotary_tables(8, 4)),
                ),
                (
                    ValueError,
                    "`v_cache` must have the head size of `q`",
                    dict(v=T(2, 1, 2, 8), v_cache=T(2, 8, 2, 8), **rotary_tables(8, 4)),
                ),
            ]
        ),
    )
