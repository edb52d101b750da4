"""Attention in plain torch, and what the attention operators' tests share."""

import math
import typing

import torch

from tests.harness import T, compare

_SIMT = 2  # The implementation that uses no tensor core.


def Q(*shape):
    """Queries so small that every key gets a weight that counts."""
    return T(*shape, between=(-0.5, 0.5))


def Slopes(*shape):
    return T(*shape, dtype=torch.float32, between=(0, 0.05))


class Exact(typing.NamedTuple):
    """Results, and what the errors of each are relative to."""

    out: torch.Tensor
    lse: torch.Tensor
    value_size: torch.Tensor  # The weighted mean of the values' sizes.
    score_size: torch.Tensor  # The weighted mean of the sizes of the scores' terms.


def attend(q, k, v, shown, bias=0.0, scale=None, softcap=0.0):
    """Takes `[..., length, size]`. A key that is not `shown` may hold anything."""
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else scale
    scores = scale * (q @ k.mT)
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    scores = torch.where(shown, scores + bias, -math.inf)
    shown = shown.expand_as(scores)
    lse = scores.logsumexp(-1, keepdim=True)
    weights = torch.where(lse == -math.inf, 0, scores.softmax(-1))

    def mean(values):
        if values.isfinite().all():
            return weights @ values
        terms = weights[..., None] * values[..., None, :, :]
        return torch.where(shown[..., None], terms, 0).sum(-2)

    sizes = abs(scale) * (q.abs() @ k.abs().mT) + abs(bias)
    score_size = torch.where(weights > 0, weights * sizes, 0).sum(-1, keepdim=True)
    return Exact(mean(v), lse, mean(v.abs()), score_size)


def flash_attend(
    q,
    k,
    v,
    lengths=None,
    starts=0,
    alibi_slopes=None,
    softmax_scale=None,
    causal=False,
    window_size=(-1, -1),
    softcap=0.0,
):
    """Takes `[batch, length, heads, size]`, with keys from `starts` to `lengths`."""
    group = q.shape[2] // k.shape[2]
    q, k, v = (
        q.transpose(1, 2),
        *(x.transpose(1, 2).repeat_interleave(group, 1) for x in (k, v)),
    )
    starts, ends = (
        torch.as_tensor(x).view(-1, 1, 1, 1)
        for x in (starts, k.shape[2] if lengths is None else lengths)
    )
    keys = torch.arange(k.shape[2])
    ahead = keys - (torch.arange(-q.shape[2], 0)[:, None] + ends)
    left, right = window_size[0], 0 if causal else window_size[1]
    shown = (starts <= keys) & (keys < ends)
    shown = shown & ((ahead >= -left) | (left < 0)) & ((ahead <= right) | (right < 0))
    bias = 0.0 if alibi_slopes is None else -alibi_slopes[..., None, None] * ahead.abs()
    exact = attend(q, k, v, shown, bias, softmax_scale, softcap)
    return Exact(*(x.transpose(1, 2) for x in exact))


def unpaged(cache, block_table):
    """Returns each sequence's pages in a row. Entries out of range give any page."""
    return cache[block_table.clamp(0, len(cache) - 1)].flatten(1, 2)


def _uses_tensor_cores(op, dtype):
    return op.device != "cpu" and dtype.itemsize == 2 and op.implementation != _SIMT


def check_results(op, exact, out, lse=None):
    """`lse` is laid out like `out`, with one element for each head."""
    magnitude = exact.value_size * (1 + exact.score_size)
    expected = exact.out
    if _uses_tensor_cores(op, out.dtype):
        # They round each weight to the half type. The least become 0, and 0 * inf is NaN.
        rounding = torch.finfo(out.dtype).eps / torch.finfo(torch.float32).eps
        magnitude = magnitude + exact.value_size * rounding / 8
        expected = torch.where(expected.isinf() & out.isnan(), math.nan, expected)
    compare.assert_rounds_from(
        out, expected, magnitude + torch.finfo(torch.float64).tiny
    )
    if lse is not None:
        compare.assert_rounds_from(lse, exact.lse, 1 + exact.score_size)


def check_extreme_factors(op, sample, dtype):
    """Here large scores excuse no error. One query is zero, for 0 * inf is NaN."""
    values = op.values(sample, dtype)
    values[op.data[0]].flatten(0, -2)[0] = 0
    results = op.results(values)
    exact = op.exact(values)
    exact = exact if isinstance(exact, Exact) else exact[0]
    compare.assert_rounds_from(results["out"], exact.out, exact.value_size)


_LARGEST = torch.finfo(torch.float32).max
EXTREME_SCALES = [_LARGEST, -_LARGEST, 1e30, 1e-40, -1e-300]
EXTREME_FLASH_OPTIONS = [
    *(dict(softmax_scale=scale) for scale in EXTREME_SCALES),
    *(dict(softcap=softcap) for softcap in (_LARGEST, 1e-40, 5e-324)),
    *(dict(softmax_scale=_LARGEST, softcap=softcap) for softcap in (0.5, 1e-300)),
    dict(softmax_scale=1e-30, softcap=_LARGEST),
]


class AttentionTests:
    """Comes before `OperatorTest` among the bases of a record."""

    largest = 1e4  # Beyond it, the order of scaling and summing decides what overflows.

    @staticmethod
    def is_batch_invariant(op, sample):
        results = op.results(op.values(sample, rows=11)).values()
        return op.device == "cpu" and all(r.shape[:1] == (11,) for r in results)

    @staticmethod
    def assert_alike(op, results, expected):
        if op.device == "cpu":
            return compare.assert_same_bits(results, expected)
        # There the layout and the batch choose the kernel, and how it splits the keys.
        for name, wanted in expected.items():
            tolerance = max(2 * torch.finfo(wanted.dtype).eps, 1e-5)
            result = results[name].to(wanted.device)
            torch.testing.assert_close(
                result, wanted, rtol=tolerance, atol=4 * tolerance
            )
