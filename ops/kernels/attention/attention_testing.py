"""Attention in plain torch, and what the attention operators' tests share."""

import copy
import math
import typing

import pytest
import torch

from tests.harness import T, compare

_SIMT = 2  # The implementation that uses no tensor core.

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
each_half = pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
each_float8 = pytest.mark.parametrize("float8", [E4M3, E5M2], ids=["e4m3", "e5m2"])


def Q(*shape):
    """Queries so small that every key gets a weight that counts."""
    return T(*shape, between=(-0.5, 0.5))


def Slopes(*shape):
    return T(*shape, dtype=torch.float32, between=(0, 0.05))


def Sinks(heads, dtype=torch.float32):
    """The largest weigh as much as thousands of keys."""
    return T(heads, dtype=dtype, between=(-1, 9))


def Descale(*shape):
    return T(*shape, dtype=torch.float32, between=(0.4, 1.4))


def Bools(*shape):
    return T(*shape, dtype=torch.bool)


def descales(*shape):
    return dict.fromkeys(["q_descale", "k_descale", "v_descale"], Descale(*shape))


def with_dtype(sample, dtype, *names):
    """Returns a sample in which some tensors have `dtype`, whichever is under test."""
    specs = {name: copy.copy(sample[name]) for name in names}
    for spec in specs.values():
        spec.dtype = dtype
    return sample | specs


def spread_magnitudes(values, value_name):
    """Scales the rows of `q`, so that neighbours differ by many powers of 2."""
    q, v = values["q"], values[value_name]
    large = 256 if q.itemsize == 1 else 4096
    factors = torch.tensor([1, large, 1, 1 / large, 8, 0, 1])
    rows = torch.arange(math.prod(q.shape[:-1])).view(*q.shape[:-1], 1)
    # If the dominant key's value were 0, the result would rest on weights that underflow.
    return values | {
        "q": (q.float() * factors[rows % len(factors)]).to(q.dtype),
        value_name: torch.where(v.float() == 0, 1, v.float()).to(v.dtype),
    }


def tree_mask(tokens, width):
    """Token `i` sees itself and its ancestors, in a binary tree."""
    mask = torch.eye(tokens, max(tokens, width), dtype=torch.bool)
    for token in range(1, tokens):
        mask[token] |= mask[(token - 1) // 2]
    return mask[:, :width]


def image_mask(tokens, width, spans):
    """It is causal, but the tokens within a span all see each other."""
    mask = torch.ones(tokens, width, dtype=torch.bool).tril()
    for begin, end in spans:
        mask[begin:end, begin:end] = True
    return mask


class Exact(typing.NamedTuple):
    """Results, and what the errors of each are relative to."""

    out: torch.Tensor
    lse: torch.Tensor
    value_size: torch.Tensor  # The sum of the weighted values' sizes.
    value_norm: torch.Tensor  # The root of the sum of their squares.
    score_size: torch.Tensor  # The weighted mean of the sizes of the scores' terms.


def attend(q, k, v, shown, bias=0.0, scale=None, softcap=0.0, sinks=None):
    """Takes `[..., length, size]`. A key that is not `shown` may hold anything."""
    scale = max(q.shape[-1], 1) ** -0.5 if scale is None else scale
    scores = scale * (q @ k.mT)
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    scores = torch.where(shown, scores + bias, -math.inf)
    shown = shown.expand_as(scores)
    lse = scores.logsumexp(-1, keepdim=True)
    weights = torch.where(lse == -math.inf, 0, scores.softmax(-1))
    sizes = abs(scale) * (q.abs() @ k.abs().mT) + abs(bias)
    score_size = torch.where(weights > 0, weights * sizes, 0).sum(-1, keepdim=True)
    if sinks is not None:
        total = torch.logaddexp(lse, sinks)
        weights = torch.where(lse == -math.inf, 0, weights * (lse - total).exp())
        lse, score_size = total, score_size + sinks.abs().nan_to_num(posinf=0)
    if not v.isfinite().all():
        v = torch.where(shown.any(-2)[..., None], v, 0)

    def weighted(weights, values):
        if values.isfinite().all():
            return weights @ values
        terms = weights[..., None] * values[..., None, :, :]
        return torch.where(shown[..., None], terms, 0).sum(-2)

    size, squares = weighted(weights, v.abs()), weighted(weights.square(), v.square())
    return Exact(weighted(weights, v), lse, size, squares.sqrt(), score_size)


def flash_attend(
    q,
    k,
    v,
    lengths=None,
    starts=0,
    has_key=None,
    alibi_slopes=None,
    s_aux=None,
    q_descale=None,
    k_descale=None,
    v_descale=None,
    new_token_mask=None,
    softmax_scale=None,
    causal=False,
    window_size=(-1, -1),
    softcap=0.0,
):
    """Takes `[batch, length, heads, size]`, with keys from `starts` to `lengths`.

    `has_key`, `[batch, length]`, is false for a gap among them.
    """
    (batch, queries, heads, _), (_, capacity, kv_heads, _) = q.shape, k.shape
    group = heads // kv_heads
    starts, ends = (
        torch.as_tensor(x).view(-1, 1, 1, 1)
        for x in (starts, capacity if lengths is None else lengths)
    )
    keys = torch.arange(capacity)
    ahead = keys - (torch.arange(-queries, 0)[:, None] + ends)
    left, right = window_size[0], 0 if causal else window_size[1]
    shown = (starts <= keys) & (keys < ends)
    shown = shown & ((ahead >= -left) | (left < 0)) & ((ahead <= right) | (right < 0))
    if has_key is not None:
        shown = shown & has_key[:, None, None]
    if new_token_mask is not None:
        mask = new_token_mask.bool().expand(batch, queries, -1)[:, None]
        padded = torch.nn.functional.pad(mask, (1, 1), value=True)
        columns = (keys - (ends - queries)).clamp(-1, mask.shape[-1]) + 1
        shown = shown & padded.gather(-1, columns.expand(batch, 1, queries, -1))

    # The heads of a group are rows of one product, so that no key is copied.
    def as_rows(x):
        x = x.expand(batch, heads, queries, -1)
        return x.reshape(batch, kv_heads, group * queries, x.shape[-1])

    def descaled(x, descale):
        return x if descale is None else x * descale[..., None, None]

    exact = attend(
        descaled(as_rows(q.transpose(1, 2)), q_descale),
        descaled(k.transpose(1, 2), k_descale),
        descaled(v.transpose(1, 2), v_descale),
        shown.repeat(1, 1, group, 1),
        0.0
        if alibi_slopes is None
        else as_rows(-alibi_slopes[..., None, None] * ahead.abs()),
        softmax_scale,
        softcap,
        None if s_aux is None else as_rows(s_aux[:, None, None]),
    )
    return Exact(
        *(x.reshape(batch, heads, queries, x.shape[-1]).transpose(1, 2) for x in exact)
    )


def unpaged(cache, block_table):
    """Returns each sequence's pages in a row. Entries out of range give any page."""
    if not len(cache):
        return cache.new_zeros(len(block_table), 0, *cache.shape[2:])
    return cache[block_table.clamp(0, len(cache) - 1)].flatten(1, 2)


def output_dtype(values, *names):
    """The first that is neither float8 nor bytes, among those of `names` and `out`."""
    dtypes = (values[name].dtype for name in (*names, "out") if name in values)
    return next((dtype for dtype in dtypes if dtype.itemsize > 1), torch.bfloat16)


def uses_tensor_cores(op, dtype):
    return op.device != "cpu" and dtype.itemsize == 2 and op.implementation < _SIMT


def check_results(op, exact, out, lse=None, head_size=0):
    """`lse` is laid out like `out`, with one element for each head."""
    magnitude = exact.value_size * (1 + exact.score_size)
    expected, score_size = exact.out, exact.score_size
    if uses_tensor_cores(op, out.dtype):
        # They cut a score off after each 16 products, which may lose an epsilon. The
        # usual bound covers 8 of those.
        score_size = score_size * max(1, head_size / 16 / 8)
        # They round each weight to the half type. Over many keys those errors cancel as
        # the values do, but for the part that equal weights share.
        spread = exact.value_size.fmin(expected.abs() + 4 * exact.value_norm)
        rounding = torch.finfo(out.dtype).eps / torch.finfo(torch.float32).eps
        magnitude = magnitude + spread * rounding / 8
        # The least weights become 0, and 0 * inf is NaN.
        expected = torch.where(expected.isinf() & out.isnan(), math.nan, expected)
    compare.assert_rounds_from(
        out, expected, magnitude + torch.finfo(torch.float64).tiny
    )
    if lse is not None:
        # A score of +inf makes the softmax NaN, and so perhaps its sum.
        sums = torch.where(exact.lse.isposinf() & lse.isnan(), math.nan, exact.lse)
        compare.assert_rounds_from(lse, sums, 1 + score_size)


def assert_close_by_head(result, expected):
    """Compares two outputs, relative to the largest element of each head."""
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if not expected.numel():
        return
    tolerance = max(2 * torch.finfo(expected.dtype).eps, 1e-5)
    sizes = expected.abs()
    # In a head of few different columns, all the sums may cancel.
    is_varied = sizes.shape[-1] >= 8 and not (expected == expected[..., :1]).all()
    largest = sizes.amax(-1, keepdim=True) if is_varied else sizes.amax()
    errors = (result - expected).abs()
    wrong = ~(errors <= tolerance * (sizes + largest.clamp(max=4)))
    assert not wrong.any(), f"{wrong.sum()} differ, by up to {errors[wrong].max()}"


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
    def has_separate_rows(op, sample):
        results = op.results(op.values(sample, rows=11)).values()
        return all(result.shape[:1] == (11,) for result in results)

    @staticmethod
    def sums_by_batch(op):
        return op.device != "cpu"

    @staticmethod
    def assert_alike(op, results, expected):
        if op.device == "cpu":
            return compare.assert_same_bits(results, expected)
        # There the layout and the batch choose the kernel, and how it splits the keys.
        for name, wanted in expected.items():
            result = results[name].to(wanted.device)
            if name == "out":
                assert_close_by_head(result, wanted)
            elif name == "softmax_lse":
                torch.testing.assert_close(result, wanted, rtol=1e-5, atol=4e-5)
            else:
                compare.assert_same_bits(result, wanted)
