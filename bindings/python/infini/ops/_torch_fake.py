"""What an overload does with fake tensors: its checks, and its outputs' shapes."""

import math
from collections.abc import Callable
from typing import Any

import torch

from infini import ops
from infini.ops import _symbolic
from infini.ops._torch_schema import Arguments, Overload, leader_of, tensors_in

_C: Any = ops._C
_STORAGE_SPACING = 1 << 48

Describe = Callable[[torch.Tensor], Any]


def _view(tensor: torch.Tensor, shape: list[int], *memory: Any) -> Any:
    device = tensor.device
    return _C._view(shape, tensor.dtype, device.type, device.index or 0, *memory)


def _described(value: Any, describe: Describe) -> Any:
    if isinstance(value, list | tuple):
        return [_described(member, describe) for member in value]
    if isinstance(value, torch.Tensor):
        return describe(value)
    return _symbolic.example_of(value)


def _infer(
    overload: Overload, arguments: Arguments, describe: Describe, with_memory: bool
) -> Any:
    described = {name: _described(v, describe) for name, v in arguments.items()}
    return getattr(ops, overload.schema.class_name)._infer(with_memory, **described)


def _check_example(overload: Overload, arguments: Arguments) -> None:
    """Runs all checks on the example's sizes, those of overlap too.

    The compiled code may not: it can give the call copies that no longer overlap.
    """
    storages: dict[int, int] = {}

    def in_memory(tensor: torch.Tensor) -> Any:
        shape, strides, (offset,) = (
            [_symbolic.example_of(number) for number in numbers]
            for numbers in (tensor.shape, tensor.stride(), [tensor.storage_offset()])
        )
        storage = storages.setdefault(tensor.untyped_storage()._cdata, len(storages))
        start = (storage + 1) * _STORAGE_SPACING + offset * tensor.itemsize
        return _view(tensor, shape, strides, start)

    tensors = tensors_in(arguments)
    if all(_symbolic.has_example(size) for t in tensors for size in t.shape):
        places = [n for t in tensors for n in (*t.stride(), t.storage_offset())]
        if all(map(_symbolic.has_example, places)):
            _infer(overload, arguments, in_memory, with_memory=True)


def _outputs(overload: Overload, arguments: Arguments) -> Any:
    tensors = tensors_in(arguments)

    def infer(number_of: Callable[[Any], int]) -> Any:
        def describe(tensor: torch.Tensor) -> Any:
            return _view(tensor, [number_of(size) for size in tensor.shape])

        return _infer(overload, arguments, describe, with_memory=False)

    specs = infer(_symbolic.example_of)
    divisors = arguments.get(overload.schema.divided_by or "", 1)
    sizes = iter(
        _symbolic.output_sizes(
            [size for tensor in tensors for size in tensor.shape],
            lambda f: [n for spec in infer(f) if spec for n in spec[0]],
            divisors if isinstance(divisors, int) else math.lcm(*divisors),
        )
    )
    leader = leader_of(arguments)
    made = [
        spec
        and leader.new_empty(
            [next(sizes) for _ in spec[0]], dtype=getattr(torch, spec[1])
        )
        for spec in specs[: len(overload.results)]
    ]
    return overload.pack(arguments, made)


def run(overload: Overload, /, *args: Any, **kwargs: Any) -> Any:
    arguments = overload.bind(args, kwargs)
    arguments.pop("unnamed_output", None)
    if overload.written(arguments):
        _check_example(overload, arguments)
    if not overload.results:
        return None
    return _outputs(overload, arguments)
