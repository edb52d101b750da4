"""One native operator as torch.library sees it."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch

Arguments = dict[str, Any]


def tensors_in(arguments: Arguments) -> list[torch.Tensor]:
    values = (v if isinstance(v, list | tuple) else [v] for v in arguments.values())
    return [t for members in values for t in members if isinstance(t, torch.Tensor)]


def leader_of(arguments: Arguments) -> torch.Tensor:
    """Returns a tensor on the device that the call runs on."""
    tensors = tensors_in(arguments)
    return next((t for t in tensors if t.device.type != "cpu"), tensors[0])


def geometry_of(view: torch.Tensor, base: torch.Tensor) -> list[Any]:
    """Returns a view's part of `written_views`."""
    offset = view.storage_offset() - base.storage_offset()
    return [view.ndim, *view.shape, *view.stride(), offset]


def _view_of(base: torch.Tensor, geometry: Iterator[Any]) -> torch.Tensor:
    rank = next(geometry)
    shape, strides = ([next(geometry) for _ in range(rank)] for _ in range(2))
    return base.as_strided(shape, strides, base.storage_offset() + next(geometry))


@dataclasses.dataclass(frozen=True)
class Schema:
    """The generator writes these fields from the operator's schema."""

    name: str
    class_name: str
    overloads: dict[str, str]  # Each one's schema in torch's words.
    operands: list[str]  # Each is a tensor, or else `<name>_number` is a number.
    paddings: list[str]  # Each is sizes, unless `<name>_name` is a string.
    defaulted_lists: list[str]  # Each takes None for its default, in `infini.ops`.
    shapes: str | None  # The schema's body, if it has one.
    outputs: list[list[Any]]  # The name, and the flags if the output is optional.
    named_outputs: list[str]  # Only an overload that takes outputs has these.
    mutates_with: dict[str, str]  # Inputs, and the parameter that makes each change.
    input_or_output: str | None  # The input whose position the output may take.


class Overload:
    """One of `torch.ops.infini.<name>`."""

    def __init__(self, schema: Schema, variant: str) -> None:
        self.schema = schema
        self.name = f"{schema.name}.{variant}".rstrip(".")
        self.text = self.name + schema.overloads[variant]
        self.is_pure = variant.startswith("pure")
        self.takes_outputs = variant.endswith("out")
        self.returns_list = variant == "empty"
        parameters = torch._C.parse_schema(self.text).arguments
        self.names = [parameter.name for parameter in parameters]
        # The outputs that it returns, and the flags of each.
        self.results = {
            name: flags
            for name, flags in ([] if self.takes_outputs else schema.outputs)
            if name not in schema.named_outputs or self.returns_list
        }
        self.defaults = {p.name: p.default_value for p in parameters}
        self.mutables = [p.name for p in parameters if p.is_write]

    def by_name(self, args: Any, kwargs: Arguments) -> Arguments:
        return dict(zip(self.names, args, strict=False), **kwargs)

    def bind(self, args: Any, kwargs: Arguments) -> Arguments:
        """Returns the arguments as the function of `infini.ops` takes them."""
        schema = self.schema
        arguments = self.by_name(args, kwargs)
        for name in schema.operands:
            number = arguments.pop(f"{name}_number", None)
            if number is not None and arguments.get(name) is not None:
                raise TypeError(f"{schema.name}: got two values for `{name}`")
            if number is not None:
                arguments[name] = number
        for name in schema.paddings:
            if (rule := arguments.pop(f"{name}_name", None)) is not None:
                arguments[name] = rule
        for name in schema.mutates_with.values() if self.is_pure else ():
            if arguments.get(name) is not None:
                raise ValueError(f"{self.name}: `{name}` must be None")
        for name, flags in schema.outputs if self.takes_outputs else ():
            if not flags and arguments.get(name) is None:
                raise TypeError(f"{self.name}: `{name}` is missing")
        if views := arguments.pop("written_views", None):
            numbers = iter(views)
            for name, base in self.written(arguments).items():
                arguments[name] = _view_of(base, numbers)
        return arguments

    def pack(self, arguments: Arguments, made: list[torch.Tensor | None]) -> Any:
        """Returns the results. One that the call does not ask for becomes empty."""
        model = next((t for t in made if t is not None), None)
        model = leader_of(arguments) if model is None else model
        results = [model.new_empty(0) if t is None else t for t in made]
        if self.returns_list:
            return results
        return tuple(results) if len(results) > 1 else results[0]

    def written(self, arguments: Arguments) -> Arguments:
        """Returns the tensors that a call changes."""
        causes = self.schema.mutates_with
        return {
            name: arguments[name]
            for name in self.mutables
            if arguments.get(name) is not None
            and arguments.get(causes.get(name, name)) is not None
        }
