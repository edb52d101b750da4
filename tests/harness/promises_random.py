"""Every call gives the reference's result, or is refused with nothing written."""

import dataclasses
import itertools
import os

import torch

from tests.harness.devices import native_only
from tests.harness.draws import Draw, resized_to, sizes_of
from tests.harness.layouts import Placed, copy_at
from tests.harness.record import N, T
from tests.harness.subject import each_tensor, tensor_names

# From the first seed, and up to the last, as in 0:100.
_SEEDS = range(*map(int, os.environ.get("INFINI_OPS_TEST_SEEDS", "60").split(":")))
_MOST_RESULTS = 2**25
_REFUSALS = (ValueError, TypeError, IndexError, NotImplementedError)


def _attempt(op, call, *arguments):
    """Returns the call's result, or None if the operator refuses."""
    try:
        return call(*arguments)
    except _REFUSALS as error:
        assert str(error).startswith(f"{op.schema.name}: "), error
        return None


def _is_refused(op, draw, values):
    """Calls with random layouts, and checks that a refusal writes nothing."""
    placed = {
        name: Placed(values[name], op.device, draw.layout())
        for name in tensor_names(values)
    }
    arguments = values | {name: p.argument for name, p in placed.items()}
    if _attempt(op, op.invoke, arguments) is not None:
        return False
    assert all(p.is_unchanged() for p in placed.values())
    return True


def _check_refusal(op, draw):
    assert not draw.is_valid, "a sample was refused"
    assert _is_refused(op, draw, draw.values)
    if results := _attempt(op, op.results, draw.unspoiled):
        outputs = {name: results[name] for name in op.outputs_of(draw.unspoiled)}
        _is_refused(op, draw, outputs | draw.values)  # Outputs may make it valid.


def _check_with_broadcast(op, draw):
    """Gives an input a stride of 0."""
    if not (broadcast := draw.broadcast()):
        return
    name, dim = broadcast
    arguments = op.on_device(draw.values)
    arguments[name] = arguments[name].narrow(dim, 0, 1).expand_as(arguments[name])
    values = draw.values | {name: arguments[name].cpu().contiguous()}
    if (found := _attempt(op, op.invoke, arguments)) is None:
        assert name in op.mutated(values)
    else:
        op.check(values, each_tensor(torch.Tensor.cpu, found))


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
        arguments[name] = copy_at(buffer, start, tensors[name])
    before = buffer.clone()
    if (found := _attempt(op, op.invoke, arguments)) is None:
        assert torch.equal(buffer, before)
    else:
        op.check(draw.values, each_tensor(torch.Tensor.cpu, found))


def _check(op, draw):
    values = draw.values
    results = _attempt(op, op.results, values)
    if results is None:
        return _check_refusal(op, draw)
    if sum(map(torch.numel, results.values())) > _MOST_RESULTS:
        return  # The reference's copies might not fit in memory.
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
        _check_with_broadcast(op, draw)


class RandomPromises:
    @native_only
    def test_random_calls(self, op):
        for seed in _SEEDS:
            draw = Draw(op, seed)
            try:
                _check(op, draw)
            except Exception as error:
                raise AssertionError(f"Seed {seed} gives {draw}") from error

    @native_only
    def test_a_huge_batch_of_nothing_takes_no_work(self, cpu_op):
        def counts(sample):
            results = _attempt(cpu_op, cpu_op.results, cpu_op.values(sample))
            return results and [result.numel() for result in results.values()]

        for sample in cpu_op.samples:
            shapes = [spec.shape for spec in sample.values() if isinstance(spec, T)]
            for huge, zero in itertools.permutations([N, *sizes_of(sample)], 2):
                if any(shape.count(huge) > (zero in shape) for shape in shapes):
                    continue
                few = counts(resized_to(sample, {huge: 3, zero: 0}))
                if few and not any(few):
                    many = counts(resized_to(sample, {huge: 2**40, zero: 0}))
                    assert many in (few, None)
