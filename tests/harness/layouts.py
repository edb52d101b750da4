"""Puts values in memory in many ways, between guard bytes."""

import dataclasses
import random

import torch

from tests.harness.dlpack import Foreign

_GUARD = 64  # Elements on each side; a multiple of 16 bytes in every dtype.
_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def bits(tensor):
    return tensor.view(_BITS[tensor.itemsize])


def copy_at(buffer, start, tensor):
    """Returns a copy of `tensor` that starts at a byte of `buffer`."""
    return (
        buffer[start : start + tensor.nbytes]
        .view(tensor.dtype)
        .view(tensor.shape)
        .copy_(tensor)
    )


def _strides(shape, order=None, step=1, padding=0):
    """Packs the dimensions in `order`, innermost last, and pads the innermost."""
    strides = [0] * len(shape)
    for dim in reversed(order or range(len(shape))):
        strides[dim] = step
        step = step * max(shape[dim], 1) + padding
        padding = 0
    return strides


def _transposed(shape):
    order = list(range(len(shape)))
    return _strides(shape, order[:-2] + order[-2:][::-1])


# Each gives the strides for a shape.
LAYOUTS = {
    "contiguous": _strides,
    "unaligned": _strides,
    "packed": lambda shape: _strides(shape, padding=48),
    "padded": lambda shape: _strides(shape, padding=16 + -(shape or [0])[-1] % 16),
    "packed_oddly": lambda shape: _strides(shape, padding=3),
    "every_other": lambda shape: _strides(shape, step=2),
    "transposed": _transposed,
    "column_major": lambda shape: _strides(shape, list(range(len(shape)))[::-1]),
    "reversed": lambda shape: [-stride for stride in _strides(shape)],
    "rows_reversed": lambda shape: [
        stride if dim else -stride for dim, stride in enumerate(_strides(shape))
    ],
}


@dataclasses.dataclass
class Scrambled:
    """A layout whose order, gaps, directions and start all come from the seed."""

    seed: float

    def arrange(self, shape):
        """Returns the strides, and the elements to skip at the start."""
        draw = random.Random(self.seed)
        order = list(range(len(shape)))
        if draw.random() < 0.5:
            draw.shuffle(order)
        strides, step = [0] * len(shape), draw.choice([1, 1, 1, 2])
        for dim in reversed(order):
            strides[dim] = step * draw.choice([1, 1, 1, -1])
            step = step * max(shape[dim], 1) + draw.choice([0, 0, 1, 8, 16])
        return strides, draw.choice([0, 0, 1, 2, 4])


class Placed:
    """Values in a buffer whose other bytes are all ones: NaN, in every float dtype."""

    def __init__(self, values, device, layout="contiguous"):
        shape = list(values.shape)
        strides, skipped = (
            layout.arrange(shape)
            if isinstance(layout, Scrambled)
            else (LAYOUTS[layout](shape), int(layout == "unaligned"))
        )
        spans = [
            max(size - 1, 0) * stride
            for size, stride in zip(shape, strides, strict=True)
        ]
        self._flipped = [dim for dim, stride in enumerate(strides) if stride < 0]
        self._geometry = (shape, [abs(s) for s in strides], _GUARD + skipped)
        self._dtype = values.dtype

        size = sum(map(abs, spans)) + 2 * _GUARD + skipped + 1
        self._initial = torch.full([size], -1, dtype=bits(values).dtype)
        self._view(self._initial).copy_(bits(values).flip(self._flipped))
        self._buffer = self._initial.to(device, copy=True)

        self.argument = self._view(self._buffer.view(values.dtype))
        if self._flipped:  # torch has no negative strides.
            offset = -sum(span for span in spans if span < 0) * values.itemsize
            self.argument = Foreign(self.argument, strides=strides, byte_offset=offset)

    def _view(self, buffer):
        return buffer.as_strided(*self._geometry)

    def is_unchanged(self):
        return torch.equal(self._buffer.cpu(), self._initial)

    def read(self):
        """Returns the values, once it is sure that nothing around them changed."""
        after = self._buffer.to("cpu", copy=True)
        values = self._view(after).flip(self._flipped).contiguous()
        self._view(after).copy_(self._view(self._initial))
        assert torch.equal(after, self._initial), "bytes around the output changed"
        return values.view(self._dtype)
