"""A row's bits do not depend on the rest of its batch."""

import contextlib

import pytest

from infini import ops
from tests.harness.compare import assert_same_bits
from tests.harness.devices import ATEN, native_only
from tests.harness.record import T
from tests.harness.subject import flattened

_ROWS = 150
# On both sides of the sizes at which kernels change. They start at multiples of 7, after
# which the experts' samples repeat their routing.
_PARTS = [slice(70, 71), slice(70, 74), slice(63, 76), slice(35, 105)]
_REFUSAL = "batch invariance is on"


@contextlib.contextmanager
def batch_invariance():
    before = ops.is_batch_invariant()
    ops.set_batch_invariant(True)
    try:
        yield
    finally:
        ops.set_batch_invariant(before)


def _inexact(sample):
    return {
        name: spec.inexact() if isinstance(spec, T) else spec
        for name, spec in flattened(sample).items()
    }


def _check_parts(op, sample, dtype, parts):
    values = op.values(sample, dtype, rows=_ROWS)
    whole = op.with_batch_first(op.results(values))
    for part in parts:
        some = op.rebatched(values, lambda tensor, part=part: tensor[part], sample)
        expected = {name: result[part] for name, result in whole.items()}
        assert_same_bits(op.with_batch_first(op.results(some)), expected)


def _with_separate_rows(op, samples):
    chosen = [s for s in map(flattened, samples) if op.record.has_separate_rows(op, s)]
    if not chosen:
        pytest.skip("no row of its results belongs to one row of a batch")
    return chosen


class BatchPromises:
    @native_only
    def test_a_row_has_the_same_bits_in_any_batch(self, op, float_dtype):
        if self.sums_by_batch(op):
            pytest.skip("that takes the switch")
        for sample in _with_separate_rows(op, op.samples):
            _check_parts(op, sample, float_dtype, _PARTS[:1])

    @native_only
    def test_a_row_has_the_same_bits_in_any_batch_when_asked(self, op, float_dtype):
        """Only a call that is not typical may be refused."""
        if op.implementation > ATEN:
            with batch_invariance():
                values = op.on_device(op.values())
                return op.assert_refused(NotImplementedError, _REFUSAL, values)
        samples = _with_separate_rows(op, op.samples)
        samples = [*self.long_sums, *samples] if self.long_sums else samples[:1]
        with batch_invariance():
            for i, sample in enumerate(samples):
                try:
                    _check_parts(op, _inexact(sample), float_dtype, _PARTS)
                except NotImplementedError as error:
                    if i <= len(self.long_sums) or _REFUSAL not in str(error):
                        raise

    @native_only
    def test_batch_invariant_results_are_right(self, op, float_dtype):
        if not self.long_sums or op.implementation > ATEN:
            pytest.skip("the switch chooses no other kernel")
        for sample in self.long_sums:
            for rows in [1, 21]:
                values = op.values(sample, float_dtype, rows)
                with batch_invariance():
                    results = op.run_guarded(values)
                op.check(values, results)
