"""What an overload does with fake tensors: its checks, and its outputs' shapes."""

from collections.abc import Callable
from typing import Any

import torch

from infini import ops
from infini.ops import _shapes
from infini.ops._torch_schema import Arguments, Overload, leader_of, tensors_in

_C: Any = ops._C
_STORAGE_SPACING = 1 << 48
_ANY_SIZE = 64  # Stands for a size that depends on data, and so has no example.

Describe = Callable[[torch.Tensor], Any]


def _has_example(size: Any) -> bool:
    return isinstance(size, int) or size.node.has_hint()


def _example_of(number: Any) -> Any:
    """Unlike `int`, this does not tie the compiled code to the example."""
    if not isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool):
        return number
    return number.node.hint if number.node.has_hint() else _ANY_SIZE


def _view(tensor: torch.Tensor, shape: list[int], *memory: Any) -> Any:
    device = tensor.device
    return _C._view(shape, tensor.dtype, device.type, device.index or 0, *memory)


def _described(value: Any, describe: Describe) -> Any:
    if isinstance(value, list | tuple):
        return [_described(member, describe) for member in value]
    if isinstance(value, torch.Tensor):
        return describe(value)
    return _example_of(value)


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
            [_example_of(number) for number in numbers]
            for numbers in (tensor.shape, tensor.stride(), [tensor.storage_offset()])
        )
        storage = storages.setdefault(tensor.untyped_storage()._cdata, len(storages))
        start = (storage + 1) * _STORAGE_SPACING + offset * tensor.itemsize
        return _view(tensor, shape, strides, start)

    tensors = tensors_in(arguments)
    if all(_has_example(size) for t in tensors for size in t.shape):
        places = [n for t in tensors for n in (*t.stride(), t.storage_offset())]
        if all(map(_has_example, places)):
            _infer(overload, arguments, in_memory, with_memory=True)


def _output_shapes(overload: Overload, arguments: Arguments, specs: Any) -> Any:
    """Returns symbolic shapes. `specs` are what the checks gave for the example."""
    schema = overload.schema
    if not schema.shapes:
        for size in (size for t in tensors_in(arguments) for size in t.shape):
            if not _has_example(size):
                raise NotImplementedError(
                    f"{schema.name}: a size depends on data, so the operator's schema "
                    "must state its outputs' shapes"
                )
            int(size)  # Ties the compiled code to the example.
        return [spec and spec[0] for spec in specs]
    examples = _shapes.output_shapes(overload, arguments, _example_of)
    for (name, _), stated, spec in zip(schema.outputs, examples, specs, strict=True):
        if spec and stated != tuple(spec[0]):
            raise RuntimeError(
                f"{schema.name}: the schema gives `{name}` the shape {stated}, "
                f"and the checks {tuple(spec[0])}"
            )
    return _shapes.output_shapes(overload, arguments, lambda size: size)


def _outputs(overload: Overload, arguments: Arguments) -> Any:
    def describe(tensor: torch.Tensor) -> Any:
        return _view(tensor, [_example_of(size) for size in tensor.shape])

    specs = _infer(overload, arguments, describe, with_memory=False)
    leader = leader_of(arguments)
    made = [
        spec and leader.new_empty(shape, dtype=getattr(torch, spec[1]))
        for spec, shape in zip(
            specs, _output_shapes(overload, arguments, specs), strict=True
        )
    ]
    return overload.pack(arguments, made[: len(overload.results)])


def run(overload: Overload, /, *args: Any, **kwargs: Any) -> Any:
    arguments = overload.bind(args, kwargs)
    arguments.pop("unnamed_output", None)
    if overload.written(arguments):
        _check_example(overload, arguments)
    if not overload.results:
        return None
    return _outputs(overload, arguments)
