"""What the tests of the scans over prompts share. A GPU may run them in chunks."""

import pytest
import torch

from ops.kernels.recurrent.sequences_testing import RecurrentTest
from tests.harness import Given, compare
from tests.harness.devices import native_only

_RECURRENCE = 1  # The implementation that uses no tensor core.
each_half = pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)


def _rounds_operands(op, out, key_size):
    indexes = op.op_class.active_implementation_indices(op.device)
    return (
        op.implementation == 0
        and _RECURRENCE in indexes
        and out.itemsize == 2
        and out.shape[-1] % 8 == key_size % 8 == 0
        and 0 < key_size <= 256
        and out.numel() > 0
    )


def _assert_rows_close(actual, exact, half):
    """No row is off by more than an epsilon of its norm, or of a typical one."""
    norms = exact.double().norm(dim=-1)
    errors = (actual.double() - exact.double()).norm(dim=-1)
    assert (errors / norms.maximum(norms.mean())).max() <= torch.finfo(half).eps


class PrefillTest(RecurrentTest):
    """A subclass also has:

    keys: The name of the keys.
    roundings: How many operands on the way to a result tensor cores round.
    by_token: The names of the tensors of `[1, tokens, ...]`.
    pool: The names of the states, and of their indices.
    prompt: Returns a model's sample for a number of tokens, with its final states.
    """

    @classmethod
    def check(cls, op, values, results, float_dtype):
        out = results["out"]
        if not _rounds_operands(op, out, values[cls.keys].shape[-1]):
            return super().check(op, values, results, float_dtype)
        half = torch.finfo(out.dtype)
        exact = op.exact(values, float_dtype)
        scales = op.exact(values, torch.float64, cls.magnitude)
        # An operand that is not finite, or becomes so when rounded, spoils its chunk.
        may_spoil = not all((t.abs() <= half.max).all() for t in (*exact, *scales))
        # A subnormal operand is off by as much as the least normal one. Keys multiply
        # it, and then the samples' other factors, which stay below 2^8.
        largest_key = values[cls.keys].float().nan_to_num(0, 0, 0).abs().max()
        least_scale = half.tiny * 2**8 * max(float(largest_key), 16)
        for result, expected, scale in zip(
            results.values(), exact, scales, strict=True
        ):
            assert not (result.isfinite() & ~expected.to(result.dtype).isfinite()).any()
            is_checked = result.isfinite() | (not may_spoil)
            error = cls.roundings * half.eps / 2 * (scale + least_scale)
            compare.assert_rounds_from(
                result[is_checked],
                expected[is_checked],
                error[is_checked] / (8 * torch.finfo(torch.float32).eps),
            )

    def _prompts(self, op, half, starts, slots):
        sample = self.prompt(starts[-1] + 5, slots=max(slots) + 1) | {
            "cu_seqlens": Given(starts),
            self.pool[1]: Given(slots),
        }
        return op.values(sample, half)

    def _part(self, values, begin, end, slot):
        """Returns the call for some of the tokens, as one sequence."""
        return (
            values
            | {name: values[name][:, begin:end] for name in self.by_token}
            | {
                "cu_seqlens": torch.tensor([0, end - begin]),
                self.pool[1]: torch.tensor([slot]),
            }
        )

    @each_half
    @native_only
    def test_a_long_prompt_at_once_and_in_parts(self, gpu_op, half):
        values = self._prompts(gpu_op, half, [0, 700], [0])
        out, final, _ = gpu_op.exact(values)
        whole = gpu_op.results(values)
        _assert_rows_close(whole["out"], out, half)
        _assert_rows_close(whole[self.pool[0]], final, half)
        parts = []
        for begin, end in [(0, 1), (1, 300), (300, 700)]:
            results = gpu_op.results(self._part(values, begin, end, 0))
            values[self.pool[0]] = results[self.pool[0]]
            parts.append(results["out"])
        _assert_rows_close(torch.cat(parts, 1), out[:, :700], half)
        _assert_rows_close(values[self.pool[0]], final, half)

    @each_half
    @native_only
    def test_a_sequence_has_the_same_bits_in_any_batch(self, gpu_op, half):
        starts = [3, 40, 241, *range(242, 330)]
        values = self._prompts(gpu_op, half, starts, [-1, *range(len(starts) - 2)])
        for name in self.by_token:
            values[name][:, :40] = values[name][:, 241:] = torch.nan
        batch = gpu_op.results(values)
        alone = gpu_op.results(self._part(values, 40, 241, 0))
        assert alone["out"].isfinite().all()
        compare.assert_same_bits(batch["out"][:, 40:241], alone["out"])
        compare.assert_same_bits(batch[self.pool[0]][0], alone[self.pool[0]][0])
        assert not batch["out"][:, :40].any() and not batch["out"][:, 329:].any()

    @pytest.mark.parametrize("stray", [-1, 206, 2**32 + 80, -(2**63)])
    @native_only
    def test_an_index_out_of_range_makes_padding(self, gpu_op, stray):
        values = self._prompts(
            gpu_op, torch.bfloat16, [0, 40, 80, 150, 200], [0, -1, -1, 3]
        )
        expected = gpu_op.results(values)
        for changes in [
            {self.pool[1]: [0, stray, stray, 3]},
            {self.pool[1]: [0, 1, 2, 3], "cu_seqlens": [0, 40, stray, 150, 200]},
        ]:
            changed = values | {k: torch.tensor(v) for k, v in changes.items()}
            compare.assert_same_bits(gpu_op.run_guarded(changed, expected), expected)
