"""Runs the body of a schema, which states its outputs' shapes, on symbolic sizes."""

import dataclasses
import math
import types
from collections.abc import Callable, Sequence
from typing import Any

import torch

from infini.ops._torch_schema import Arguments, Overload

Shape = tuple[Any, ...]  # Of int or torch.SymInt.


@dataclasses.dataclass(frozen=True)
class _Input:
    shape: Shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def numel(self) -> Any:
        return math.prod(self.shape)


def _concatenated(tensors: Sequence[_Input], dim: int) -> Shape:
    # As in torch, an empty vector goes with any shape.
    rank = max(tensor.ndim for tensor in tensors)
    shapes = [tensor.shape for tensor in tensors if tensor.ndim == rank]
    dim %= rank
    return (*shapes[0][:dim], sum(s[dim] for s in shapes), *shapes[0][dim + 1 :])


def _convolved(
    input: _Input,
    weight: _Input,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool = False,
    output_padding: Any = 0,
    groups: int = 1,
) -> Shape:
    dims = weight.ndim - 2

    def entry(sizes: Any, dim: int) -> Any:
        return sizes if isinstance(sizes, int) else sizes[dim % len(sizes)]

    def extent(dim: int) -> Any:
        size, step = input.shape[dim - dims], entry(stride, dim)
        if padding == "same":
            return size
        padded = 0 if padding == "valid" else 2 * entry(padding, dim)
        span = (weight.shape[2 + dim] - 1) * entry(dilation, dim) + 1
        if transposed:
            return (size - 1) * step + span - padded + entry(output_padding, dim)
        return (size + padded - span) // step + 1

    channels = weight.shape[1] * groups if transposed else weight.shape[0]
    return (*input.shape[: -dims - 1], channels, *map(extent, range(dims)))


def _reduced(input: _Input, dim: int | None, keepdim: bool) -> Shape:
    if dim is None or input.ndim == 0:
        return (1,) * input.ndim if keepdim else ()
    dim %= input.ndim
    return (*input.shape[:dim], *[1] * keepdim, *input.shape[dim + 1 :])


_FUNCTIONS = {
    "broadcast": lambda a, b: tuple(torch.broadcast_shapes(a, b)),
    "concatenated": _concatenated,
    "convolved": _convolved,
    "max": torch.sym_max,
    "min": torch.sym_min,
    "reduced": _reduced,
}


def output_shapes(
    overload: Overload, arguments: Arguments, size_of: Callable[[Any], Any]
) -> list[Shape]:
    """Returns each output's shape, for arguments that passed the operator's checks.

    `size_of` gives what to compute with for a size of an input.
    """
    schema = overload.schema

    def described(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return _Input(tuple(map(size_of, value.shape)))
        return (
            tuple(map(described, value)) if isinstance(value, list | tuple) else value
        )

    names = {k: described(v) for k, v in (overload.defaults | arguments).items()}
    for name in schema.operands:
        if not isinstance(names[name], _Input | None):  # A number is 0-d.
            names[name] = _Input(())
    outputs = {name: types.SimpleNamespace() for name, _ in schema.outputs}
    exec(schema.shapes or "", _FUNCTIONS | names | outputs)
    return [output.shape for output in outputs.values()]
