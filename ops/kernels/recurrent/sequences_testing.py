"""What the tests of the recurrent operators share: sequences, and their slots."""

import dataclasses

import torch

from tests.harness import Given, OperatorTest, compare


def flags(*values):
    return Given(values, torch.bool)


@dataclasses.dataclass
class Batch:
    """Sequences of one length. Every field but `accepted` indexes a tensor."""

    sequences: slice
    tokens: tuple[slice, slice]
    slots: slice
    accepted: int = 0  # The last of the call before.


def slot_of(indices, sequence, column, null):
    """Returns a slice, or None for padding."""
    if indices is None:
        return slice(sequence, sequence + 1)
    slot = int(indices[sequence].reshape(-1)[column if indices.dim() == 2 else 0])
    return None if slot < 0 or slot == null else slice(slot, slot + 1)


def batches(shape, starts=None, indices=None, accepted=None, null=None):
    """Yields the sequences of `[rows, tokens, ...]` that are no padding."""
    if starts is None and indices is None and accepted is None:
        yield Batch(slice(None), (slice(None), slice(None)), slice(None))
        return
    for i in range(shape[0] if starts is None else len(starts) - 1):
        begin, end = (0, shape[1]) if starts is None else starts[i : i + 2].tolist()
        rows = slice(i, i + 1) if starts is None else slice(0, 1)
        last = 0 if accepted is None else max(int(accepted[i]) - 1, 0)
        slots = slot_of(indices, i, last, null)
        if slots and (end > begin or indices is None):
            yield Batch(slice(i, i + 1), (rows, slice(begin, end)), slots, last)


def unless_false(has_state, batch, states):
    if has_state is None:
        return states
    wanted = has_state[batch.sequences].bool().view(-1, *[1] * (states.dim() - 1))
    return states.where(wanted, 0)


class RecurrentTest(OperatorTest):
    any_rank = False
    aten_waits = True
    largest = 1e4  # Past overflow, the order of a sum tells infinity from NaN.

    @classmethod
    def check(cls, op, values, results, float_dtype):
        """A state may have a dtype of its own."""
        exact = op.exact(values, float_dtype)
        scales = op.exact(values, torch.float64, cls.magnitude)
        for result, expected, scale in zip(
            results.values(), exact, scales, strict=True
        ):
            compare.assert_rounds_from(result, expected, scale)

    @classmethod
    def has_separate_rows(cls, op, sample):
        return any(getattr(spec, "batched", False) for spec in sample.values())
