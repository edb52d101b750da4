import math

import pytest
import torch

from tests.harness import N, OperatorTest, Refused, T, compare

FLOAT8 = torch.float8_e4m3fn


def _sample(heads, head_size, **others):
    return (
        dict(
            prefix_output=T(N, heads, head_size),
            prefix_lse=T(heads, N, dtype=torch.float32),
            suffix_output=T(N, heads, head_size),
            suffix_lse=T(heads, N, dtype=torch.float32),
        )
        | others
    )


def _scale(*shape):
    return T(*shape, dtype=torch.float32, between=(0.005, 0.05))


def _sides(
    prefix_output,
    prefix_lse,
    suffix_output,
    suffix_lse,
    prefill_tokens_with_context=None,
    **_,
):
    """Returns results `[2, T, H, D]` and their lse. An empty side has 0 and -inf."""
    lses = torch.stack([prefix_lse.T, suffix_lse.T])[..., None]
    if prefill_tokens_with_context is not None:
        lses[0, min(prefill_tokens_with_context, lses.shape[1]) :] = -math.inf
    empty = lses.isinf()
    outputs = torch.stack([prefix_output, suffix_output])
    return outputs.masked_fill(empty, 0), lses.masked_fill(empty, -math.inf)


def _weights(lses):
    return lses.softmax(0).masked_fill(lses.isinf().all(0), 0)


def _attention(scores, values):
    """Returns the result `[T, H, D]` and the lse of scores `[H, T, keys]`."""
    return (scores.softmax(-1) @ values).transpose(0, 1), scores.logsumexp(-1)


class TestMergeAttnStates(OperatorTest):
    any_rank = False
    whole_batch = ("output_lse",)
    largest = 1e38  # Weights that add up to a little over 1 may overflow.
    samples = (
        _sample(4, 128, return_lse=True),
        _sample(3, 40, output_scale=_scale(), return_lse=True),
        _sample(2, 64, prefill_tokens_with_context=3, return_lse=True),
        _sample(1, 1),
        _sample(5, 13, output_scale=_scale(1), prefill_tokens_with_context=0),
        _sample(2, 1100),
        _sample(3, 0, return_lse=True),
    )
    refused = (
        Refused(
            ValueError,
            "`prefix_output` must have rank 3",
            **_sample(2, 8, prefix_output=T(N, 16)),
        ),
        Refused(
            ValueError,
            "`suffix_output` must have shape (5, 2, 8)",
            **_sample(2, 8, suffix_output=T(N, 2, 4)),
        ),
        Refused(
            TypeError,
            "`suffix_output` must have dtype float32",
            **_sample(2, 8, suffix_output=T(N, 2, 8, dtype=torch.float16)),
        ),
        Refused(
            ValueError,
            "`prefix_lse` must have shape (2, 5)",
            **_sample(2, 8, prefix_lse=T(N, 2)),
        ),
        Refused(
            ValueError,
            "`suffix_lse` must have shape (2, 5)",
            **_sample(2, 8, suffix_lse=T(2, 4)),
        ),
        Refused(
            ValueError,
            "`output_scale` must have one element",
            **_sample(2, 8, output_scale=_scale(2)),
        ),
        Refused(
            TypeError,
            "`output` must have dtype float32",
            **_sample(2, 8, output=T(N, 2, 8, dtype=FLOAT8)),
        ),
        Refused(
            ValueError,
            "`prefill_tokens_with_context` must not be negative",
            **_sample(2, 8, prefill_tokens_with_context=-1),
        ),
    )

    @staticmethod
    def reference(**arguments):
        outputs, lses = _sides(**arguments)
        terms = outputs * _weights(lses)
        return terms[0] + terms[1], lses.logsumexp(0)[..., 0].T

    @staticmethod
    def magnitude(**arguments):
        """One rounding of the two lse's difference changes a small weight by its log."""
        outputs, lses = _sides(**arguments)
        weights = _weights(lses)
        terms = outputs.abs() * (weights + torch.special.entr(weights) / 4)
        return terms.sum(0), lses.amax(0)[..., 0].T.abs().clamp(min=1)

    @staticmethod
    def has_separate_rows(op, sample):
        return not sample.get("prefill_tokens_with_context")

    @classmethod
    def check(cls, op, values, results, float_dtype):
        exact, lse = op.exact(values, float_dtype)
        magnitude, lse_magnitude = op.exact(values, float_dtype, cls.magnitude)
        if "output_lse" in results:
            compare.assert_rounds_from(results["output_lse"], lse, lse_magnitude)
        output, scale = results["output"], values.get("output_scale")
        if scale is None:
            assert output.dtype == values["prefix_output"].dtype
            return compare.assert_rounds_from(output, exact, magnitude)
        assert (output.dtype, output.shape) == (FLOAT8, exact.shape)
        error = 8 * torch.finfo(torch.float32).eps * magnitude
        low, high = (
            (bound / scale.item()).clamp(-448, 448).to(FLOAT8).float()
            for bound in (exact - error, exact + error)
        )
        assert torch.equal(output.float().clamp(low, high), output.float())

    def test_two_parts_of_the_keys_give_attention_over_all(self, op):
        generator = torch.Generator().manual_seed(0)
        scores = 3 * torch.randn(4, 9, 50, generator=generator)
        values = torch.randn(4, 50, 32, generator=generator)
        names = ["prefix_output", "prefix_lse", "suffix_output", "suffix_lse"]
        parts = (
            *_attention(scores[..., :37], values[:, :37]),
            *_attention(scores[..., 37:], values[:, 37:]),
        )
        results = op.results(dict(zip(names, parts, strict=True), return_lse=True))
        torch.testing.assert_close(tuple(results.values()), _attention(scores, values))

    @pytest.mark.parametrize("head_size", [64, 7])
    @pytest.mark.parametrize("mark", [-math.inf, math.inf])
    def test_an_empty_side_may_hold_anything(self, op, float_dtype, head_size, mark):
        values = op.values(_sample(3, head_size, return_lse=True), float_dtype, rows=3)
        for side, tokens in [("prefix", [0, 2]), ("suffix", [1, 2])]:
            values[f"{side}_lse"][:, tokens] = mark
            values[f"{side}_output"][tokens] = math.nan
        output, lse = op.results(values).values()
        for token, side in enumerate(["suffix", "prefix"]):
            assert torch.equal(output[token], values[f"{side}_output"][token])
            assert torch.equal(lse[:, token], values[f"{side}_lse"][:, token])
        assert not output[2].any() and lse[:, 2].isneginf().all()

    @pytest.mark.parametrize("count", [0, 2, 5, 2**40])
    def test_tokens_without_context_get_the_suffix(self, op, float_dtype, count):
        values = op.values(dtype=float_dtype) | dict(prefill_tokens_with_context=count)
        values["prefix_output"][count:] = values["prefix_lse"][:, count:] = math.nan
        results = op.results(values)
        op.check(values, results)
        output, lse = results.values()
        assert torch.equal(output[count:], values["suffix_output"][count:])
        assert torch.equal(lse[:, count:], values["suffix_lse"][:, count:])

    def test_far_apart_and_nan_lse(self, op, float_dtype):
        values = op.values(dtype=float_dtype, rows=6)
        values["prefix_lse"][0] = torch.tensor([1e4, -3e38, 900, math.nan, 0, math.nan])
        values["suffix_lse"][0] = torch.tensor([0, 3e38, 901, 0, math.nan, -math.inf])
        op.check(values)

    def test_refuses_an_output_lse_that_is_a_side(self, op):
        arguments = op.on_device(op.values(_sample(5, 1)))
        arguments["output_lse"] = arguments["prefix_output"][..., 0]
        op.assert_refused(ValueError, "`output_lse` must not overlap", arguments)
