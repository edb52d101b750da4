"""The samples, refusals and reference from which the harness makes its cases."""

import itertools
import math

import torch

from ops.kernels.attention.attention_testing import (
    E4M3,
    E5M2,
    AttentionTests,
    Bools,
    Descale,
    Exact,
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
from tests.harness import Given, N, OperatorTest, Refused, Starts, T


def starts_of(lengths, dtype=torch.int32):
    return Given([0, *itertools.accumulate(lengths)], dtype)


def sample_of(queries, keys, heads=4, kv_heads=2, size=64, page=None, **others):
    """Takes the lengths of each sequence. Pages are shuffled, with -1 for unused ones."""
    kv_shape = (sum(keys), kv_heads, size)
    sample = dict(cu_seqlens_q=starts_of(queries), cu_seqlens_k=starts_of(keys))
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


def paged_sample_of(queries, keys, heads=8, kv_heads=2, size=64, page=16, **others):
    """A causal batch as vLLM states it, with lengths in place of `cu_seqlens_k`."""
    sample = sample_of(queries, keys, heads, kv_heads, size, page, causal=True)
    del sample["cu_seqlens_k"]
    return sample | dict(seqused_k=Given(keys), return_softmax_lse=True) | others


def with_value_size(sample, size):
    return sample | dict(v=T(*sample["v"].shape[:-1], size))


def _one_token_each(heads, kv_heads, size, keys, pages):
    """Its sequences share their pages, so that only `q` and the table have the batch."""
    # Enough pages that keys seldom repeat: the bound takes rounding errors as independent.
    pool = max(6, pages)
    return dict(
        q=Q(N, heads, size),
        k=T(pool, 4, kv_heads, size),
        v=T(pool, 4, kv_heads, size),
        cu_seqlens_q=Starts(1),
        cu_seqlens_k=Starts(keys, torch.int64),
        block_table=T(N, pages, dtype=torch.int32, between=(0, pool)),
    )


class Record(AttentionTests, OperatorTest):
    aten_waits = True
    uses_amx = True
    any_rank = False
    samples = (
        _one_token_each(8, 2, 64, keys=11, pages=3) | dict(causal=True),
        _one_token_each(1, 1, 8, keys=2, pages=1),
        sample_of(
            [70, 0, 1, 131], [70, 5, 200, 131], causal=True, return_attn_probs=True
        ),
        sample_of([40, 3], [17, 0], 3, 3, 40, causal=True, return_attn_probs=True),
        sample_of([50, 2], [300, 90], 6, 2, 128, page=16, causal=True),
        sample_of(
            [90, 4], [150, 31], 2, 1, 80, page=7, window_size=(20, 5), softcap=1.5
        ),
        sample_of([33, 1], [60, 100], alibi_slopes=Slopes(2, 4), softmax_scale=0.2),
        sample_of([20], [30], 2, 2, 192, v=T(30, 2, 128), alibi_slopes=Slopes(2)),
        sample_of([20], [25], 3, 1, 13, window_size=(0, 2**63 - 1)),
        sample_of([], []),
        with_dtype(
            paged_sample_of([1, 37], [90, 50], s_aux=Sinks(8), **descales(2, 2)),
            E4M3,
            "k",
            "v",
        ),
        with_dtype(
            paged_sample_of([3, 1], [0, 45], 2, 1, 32, **descales()),
            E5M2,
            "q",
            "k",
            "v",
        ),
        sample_of(
            [9, 21], [40, 30], seqused_k=Given([35, 21]), new_token_mask=Bools(30, 12)
        ),
    )
    long_sums = (_one_token_each(4, 1, 64, keys=1600, pages=400),)
    refused = (
        Refused(
            NotImplementedError, "`dropout_p`", **sample_of([2], [3], dropout_p=0.1)
        ),
        Refused(
            ValueError, "`k` must have rank 3", **sample_of([2], [3], k=T(1, 3, 2, 64))
        ),
        Refused(
            ValueError,
            "`k` must have shape (3, 2, 64)",
            **sample_of([2], [3], k=T(3, 2, 8)),
        ),
        Refused(
            ValueError,
            "`v` must have shape (3, 2, 64)",
            **sample_of([2], [3], v=T(4, 2, 64)),
        ),
        Refused(ValueError, "divides 4, got 3", **sample_of([2], [3], kv_heads=3)),
        Refused(ValueError, "`cu_seqlens_k` must have shape", **sample_of([2], [1, 2])),
        Refused(
            ValueError,
            "must not be empty",
            **sample_of([2], [3], cu_seqlens_q=Given([])),
        ),
        Refused(
            ValueError,
            "`alibi_slopes` must have",
            **sample_of([2], [3], alibi_slopes=Slopes(2)),
        ),
        Refused(
            ValueError, "must be (left, right)", **sample_of([2], [3], window_size=(1,))
        ),
        Refused(
            TypeError, "must hold integers", **sample_of([2], [3], window_size=(1.5, 2))
        ),
        Refused(
            TypeError,
            "must be a list of integers",
            **sample_of([2], [3], window_size=4),
        ),
        Refused(ValueError, "`softcap` must be", **sample_of([2], [3], softcap=-1.0)),
        Refused(
            ValueError,
            "`softmax_scale` must be finite",
            **sample_of([2], [3], softmax_scale=math.inf),
        ),
        Refused(ValueError, "`softcap` must fit", **sample_of([2], [3], softcap=1e39)),
        Refused(
            ValueError,
            "`softmax_scale` must fit",
            **sample_of([2], [3], softmax_scale=1e39),
        ),
        Refused(
            ValueError,
            "`block_table` must have shape (1, 1)",
            **sample_of([2], [3], page=4, block_table=Given([[0], [0]])),
        ),
        *(
            Refused(error, message, **sample_of([2], [3]) | changes)
            for error, message, changes in [
                (
                    ValueError,
                    "`cu_seqlens_k` must be a tensor",
                    dict(cu_seqlens_k=None),
                ),
                (
                    ValueError,
                    "`cu_seqlens_k` must be a tensor",
                    dict(cu_seqlens_k=None, seqused_k=Given([3])),
                ),
                (
                    ValueError,
                    "`seqused_k` must have shape (1,)",
                    dict(seqused_k=Given([3, 3])),
                ),
                (ValueError, "`s_aux` must have shape (4,)", dict(s_aux=Sinks(2))),
                (
                    ValueError,
                    "`q_descale` must broadcast to (1, 2)",
                    dict(q_descale=Descale(4)),
                ),
                (
                    ValueError,
                    "`k_descale` must broadcast",
                    dict(k_descale=Descale(2, 2)),
                ),
                (
                    ValueError,
                    "`v_descale` must broadcast",
                    dict(v_descale=Descale(1, 1, 1)),
                ),
                (
                    TypeError,
                    "`k_descale` must have",
                    dict(k_descale=T(dtype=torch.float16)),
                ),
                (
                    ValueError,
                    "`new_token_mask` must have shape (2, 5)",
                    dict(new_token_mask=Bools(3, 5)),
                ),
                (TypeError, "`new_token_mask` must have", dict(new_token_mask=T(2, 2))),
                (
                    TypeError,
                    "`k` must have dtype float32 or a float8",
                    dict(k=T(3, 2, 64, dtype=torch.float16)),
                ),
                (
                    TypeError,
                    "`v` must have dtype float8",
                    dict(k=T(3, 2, 64, dtype=E4M3)),
                ),
            ]
        ),
    )

    @staticmethod
    def reference(
        q,
        k,
        v,
        cu_seqlens_q,
        cu_seqlens_k=None,
        seqused_k=None,
        block_table=None,
        new_token_mask=None,
        return_attn_probs=False,
        return_softmax_lse=False,
        out=None,
        **options,
    ):
        out = q.new_zeros(*q.shape[:2], v.shape[-1])
        lse = q.new_full((*q.shape[:2], 1), -math.inf)
        exact = Exact(out, lse, out.clone(), out.clone(), torch.zeros_like(lse))
        counts = cu_seqlens_k.diff() if seqused_k is None else seqused_k
        lengths = torch.stack([cu_seqlens_q.diff(), counts], 1)
        by_sequence = {
            name: torch.atleast_2d(options[name]).expand(len(lengths), -1)
            for name in ("alibi_slopes", *descales())
            if options.get(name) is not None
        }

        def keys_of(x, members, count):
            if block_table is None:
                return x[cu_seqlens_k[members, None] + torch.arange(count)]
            pages = -(-count // max(x.shape[1], 1))
            return unpaged(x, block_table[members, :pages])[:, :count]

        # Sequences of equal lengths are computed together.
        for pair in lengths.unique(dim=0) if len(lengths) else []:
            (members,) = (lengths == pair).all(1).nonzero(as_tuple=True)
            queries = cu_seqlens_q[members, None] + torch.arange(pair[0])
            own = {name: x[members] for name, x in by_sequence.items()}
            if new_token_mask is not None:
                own["new_token_mask"] = new_token_mask[queries]
            keys, values = (keys_of(x, members, int(pair[1])) for x in (k, v))
            parts = flash_attend(q[queries], keys, values, **options | own)
            for whole, part in zip(exact, parts, strict=True):
                whole[queries] = part
        return exact

    @classmethod
    def check(cls, op, values, results, float_dtype):
        assert results["out"].dtype == output_dtype(values, "q", "k")
        lse = results["softmax_lse"].T[..., None] if "softmax_lse" in results else None
        check_results(op, op.exact(values, float_dtype), results["out"], lse)
