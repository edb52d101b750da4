"""Random calls of an operator: one of its samples, changed in ways that may break it."""

import copy
import math
import random

import torch

from tests.harness.layouts import Scrambled
from tests.harness.record import N, T

_SIZES = [0, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 64, 65, 96, 128, 130, 256]
_ROWS = [0, 1, 1, 2, 3, 5, 8, 17, 40]
_MOST_ELEMENTS = 2**21
_MOST_PAIRS = 2**32  # Of two tensors' elements, which bounds a product's work and size.
_DTYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.float8_e4m3fn]
_DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]
_STRAYS = {
    bool: [False, True],
    int: [-(2**63), -(2**31), -3, -2, -1, 0, 1, 2, 3, 2**31, 2**32 + 1, 2**63 - 1],
    float: [-1.0, 0.0, 0.5, 2.0, math.nan, math.inf],
    str: ["", "auto", "none", "valid"],
}


def _reshaped(spec, shape):
    spec = copy.copy(spec)
    spec.shape = tuple(shape)
    return spec


def resized_to(sample, sizes):
    """Changes the tensors' sizes that are keys of `sizes`."""
    return sample | {
        name: _reshaped(spec, (sizes.get(size, size) for size in spec.shape))
        for name, spec in sample.items()
        if isinstance(spec, T)
    }


def sizes_of(sample):
    specs = [spec for spec in sample.values() if isinstance(spec, T)]
    return sorted({size for spec in specs for size in spec.shape} - {N, 0})


def _is_data(spec):
    """Whether any of its values may stand anywhere, unlike an index's."""
    return isinstance(spec, T) and (type(spec) is T or spec.dtype is None)


def _two_largest(sample):
    shapes = [spec.shape for spec in sample.values() if isinstance(spec, T)]
    return sorted(math.prod(n for n in shape if n != N) for shape in shapes)[-2:]


class Draw:
    """The seed alone gives every choice."""

    def __init__(self, op, seed):
        self._random = random.Random(seed)
        self._changes_dtypes = not op.record.promotes
        sample = self._random.choice(op.samples)
        dtype = getattr(torch, self._random.choice(sorted(op.schema.dtypes)))
        rows = self._random.choice(_ROWS)
        resized = self._resized(sample) if self._random.random() < 0.7 else sample
        self.values = op.values(resized, dtype, rows, seed)
        self.unspoiled = dict(self.values)
        self._plain = [name for name, spec in resized.items() if _is_data(spec)]
        self.is_valid = resized is sample
        names = [name for name in self.values if name not in op.record.opaque]
        if self._random.random() < 0.3 and names:
            self.is_valid = False
            name = self._random.choice(names)
            self.values[name] = self._spoiled(self.values[name])

    def __repr__(self):
        return ", ".join(
            f"{name}={value.dtype}{list(value.shape)}"
            if torch.is_tensor(value)
            else f"{name}={value!r}"
            for name, value in self.values.items()
        )

    def layout(self):
        choices = ["contiguous", Scrambled(self._random.random())]
        return self._random.choice(choices)

    def overlap(self, first, second):
        """Returns where `second` starts, from the start of `first`, in bytes."""
        start = self._random.randint(-second.nbytes, first.nbytes)
        return self._random.choice([0, start - start % second.itemsize])

    def broadcast(self):
        """Returns a tensor's name, and a dimension along which it may repeat."""
        choices = [
            (name, dim)
            for name in self._plain
            for dim, size in enumerate(self.values[name].shape)
            if size > 1 and self.values[name].numel()
        ]
        return self._random.choice(choices) if choices else None

    def choice(self, choices):
        return self._random.choice(choices)

    def _resized(self, sample):
        """Changes one size wherever it stands, and perhaps its multiples too."""
        if not (sizes := sizes_of(sample)):
            return sample
        old = self._random.choice(sizes)
        new = self._random.choice([*_SIZES, old - 1, old + 1, old // 2, 2 * old])
        with_multiples = old > 1 and self._random.random() < 0.3

        def changed(value):
            if isinstance(value, T):
                return _reshaped(value, map(changed, value.shape))
            if type(value) is not int or value % old:
                return value
            return value // old * new if value == old or with_multiples else value

        resized = {name: changed(value) for name, value in sample.items()}
        before, after = _two_largest(sample), _two_largest(resized)
        most_pairs = max(_MOST_PAIRS, 4 * math.prod(before))
        is_small = after[-1] < _MOST_ELEMENTS and math.prod(after) <= most_pairs
        return resized if is_small else sample

    def _spoiled(self, value):
        if isinstance(value, tuple) and value:
            return self._random.choice(
                [value[1:], value * 2, (self._spoiled(value[0]), *value[1:])]
            )
        if not torch.is_tensor(value):
            return self._random.choice(_STRAYS.get(type(value), [None]))
        changes = [
            lambda: value[None],
            lambda: value[..., None],
            lambda: value.flatten(),
        ]
        if self._changes_dtypes:
            changes.append(lambda: value.to(self._random.choice(_DTYPES)))
        if value.numel() > 0 and value.dim() > 0:
            dim = self._random.randrange(value.dim())
            changes += [
                lambda: value.select(dim, 0),
                lambda: value.narrow(dim, 0, 1),
                lambda: value.narrow(dim, 0, value.shape[dim] - 1),
                lambda: torch.cat([value, value.narrow(dim, 0, 1)], dim),
            ]
        return self._random.choice(changes)().contiguous()
