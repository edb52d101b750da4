"""Every call gives the reference's result, or is refused with nothing written."""

import dataclasses
import os

import torch

from tests.harness.devices import native_only
from tests.harness.draws import Draw
from tests.harness.layouts import Placed
from tests.harness.subject import each_tensor, tensor_names

# From the first seed, and up to the last, as in 0:100.
_SEEDS = range(*map(int, os.environ.get("INFINI_OPS_TEST_SEEDS", "60").split(":")))
_REFUSALS = (ValueError, TypeError, IndexError, NotImplementedError)


def _attempt(op, call, *arguments):
    """Returns the call's result, or None if the operator refuses."""
    try:
        return call(*arguments)
    except _REFUSALS as error:
        assert str(error).startswith(f"{op.schema.name}: "), error
        return None


def _assert_refused_in_any_layout(op, draw):
    placed = {
        name: Placed(draw.values[name], op.device, draw.layout())
        for name in tensor_names(draw.values)
    }
    arguments = draw.values | {name: p.argument for name, p in placed.items()}
    assert _attempt(op, op.invoke, arguments) is None
    assert all(p.is_unchanged() for p in placed.values())


def _check_with_overlap(op, draw, results):
    """Puts a result and another tensor at random places in one buffer."""
    tensors = draw.values | {k: results[k] for k in op.outputs_of(draw.values)}
    written = draw.choice(list(results))
    others = [name for name in tensor_names(tensors) if name != written]
    if not others:
        return
    other = draw.choice(others)
    room = -(-tensors[written].nbytes // 16) * 16
    buffer = torch.zeros(
        2 * room + tensors[other].nbytes, dtype=torch.uint8, device=op.device
    )
    starts = {
        written: room + draw.overlap(tensors[other], tensors[written]),
        other: room,
    }
    arguments = op.on_device(tensors)
    for name, start in starts.items():
        like = tensors[name]
        part = buffer[start : start + like.nbytes].view(like.dtype)
        arguments[name] = part.view(like.shape).copy_(like)
    before = buffer.clone()
    if (found := _attempt(op, op.invoke, arguments)) is None:
        assert torch.equal(buffer, before)
    else:
        op.check(draw.values, each_tensor(torch.Tensor.cpu, found))


def _check(op, draw):
    values = draw.values
    results = _attempt(op, op.results, values)
    if results is None:
        assert not draw.is_valid, "a sample was refused"
        return _assert_refused_in_any_layout(op, draw)
    names = [*tensor_names(values), *op.outputs_of(values)]
    scrambled = op.run_guarded(values, results, {k: draw.layout() for k in names})
    if not any(map(torch.numel, results.values())):
        return  # torch refuses some of these calls.
    on_cpu = dataclasses.replace(op, device="cpu", implementation=0, config=None)
    # Only the CPU reads the indexes in tensors before it starts.
    if op.device == "cpu" or _attempt(on_cpu, on_cpu.results, values) is not None:
        op.check(values, results)
        op.check(values, scrambled)
        _check_with_overlap(op, draw, results)


class RandomPromises:
    @native_only
    def test_random_calls(self, op):
        for seed in _SEEDS:
            draw = Draw(op, seed)
            try:
                _check(op, draw)
            except Exception as error:
                raise AssertionError(f"Seed {seed} gives {draw}") from error
