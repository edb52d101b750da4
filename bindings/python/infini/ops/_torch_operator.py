"""One native operator as torch.library sees it."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from infini import ops
from infini.ops import _symbolic
from infini.ops._torch_stand_in import stand_in

_C: Any = ops._C


def _tensors(arguments: dict[str, Any]) -> list[torch.Tensor]:
    values = (v if isinstance(v, list | tuple) else [v] for v in arguments.values())
    return [t for members in values for t in members if isinstance(t, torch.Tensor)]


def _geometry(value: Any, number_of: Callable[[Any], int]) -> Any:
    if isinstance(value, list | tuple):
        return [_geometry(member, number_of) for member in value]
    if not isinstance(value, torch.Tensor):
        return _symbolic.example_of(value)
    shape = [number_of(size) for size in value.shape]
    return _C._view(shape, value.dtype, value.device.type, value.device.index or 0)


@dataclasses.dataclass(frozen=True)
class Operator:
    """The generator writes these fields from the operator's schema."""

    name: str
    class_name: str
    schemas: dict[str, str]  # By overload.
    operands: list[str]  # Each is a tensor, or else `<name>_number` is a number.
    paddings: list[str]  # Each is sizes, unless `<name>_name` is a string.
    divided_by: str | None  # The attribute that divides a size of an output.
    outputs: list[list[Any]]  # The name, and the flag if the output is optional.
    mutates_with: list[str]  # The parameters that the `pure` overloads refuse.

    def register(self, library: torch.library.Library) -> None:
        for variant, schema in self.schemas.items():
            name = f"{self.name}.{variant}".rstrip(".")
            parameters = torch._C.parse_schema(name + schema).arguments
            names = [parameter.name for parameter in parameters]
            # Such a call must not be folded into a constant.
            tags = [torch.Tag.nondeterministic_seeded] * ("seed" in names)
            library.define(name + schema, tags=tags)
            run = functools.partial(self._run, getattr(ops, self.name), variant, names)
            library.impl(name, run, "CompositeExplicitAutograd")
            library.impl(name, torch.library.fallthrough_kernel, "Autograd")
            fake = functools.partial(self._fake, variant, names)
            torch.library.register_fake(f"{library.ns}::{name}", fake, lib=library)
        function = getattr(ops, self.name)
        torch.compiler.substitute_in_graph(function, skip_signature_check=True)(
            stand_in(self, torch.compiler.disable(function))
        )

    def _arguments(
        self, variant: str, names: list[str], args: Any, kwargs: dict[str, Any]
    ) -> dict[str, Any]:
        """Returns an overload's arguments as the function takes them."""
        arguments = dict(zip(names, args, strict=False), **kwargs)
        for name in self.operands:
            number = arguments.pop(f"{name}_number", None)
            if number is not None and arguments.get(name) is not None:
                raise TypeError(f"{self.name}: got two values for `{name}`")
            if number is not None:
                arguments[name] = number
        for name in self.paddings:
            if (rule := arguments.pop(f"{name}_name", None)) is not None:
                arguments[name] = rule
        for name in self.mutates_with if variant.startswith("pure") else ():
            if arguments.get(name) is not None:
                raise ValueError(f"{self.name}.{variant}: `{name}` must be None")
        for name, flag in self.outputs if variant.endswith("out") else ():
            if not flag and arguments.get(name) is None:
                raise TypeError(f"{self.name}.{variant}: `{name}` is missing")
        return arguments

    def _run(
        self,
        function: Any,
        variant: str,
        names: list[str],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        result = function(**self._arguments(variant, names, args, kwargs))
        if variant.endswith("out"):
            return None
        if len(self.outputs) > 1 and not isinstance(result, tuple):
            # An optional output that the call does not ask for is empty.
            return result, *(result.new_empty(0) for _ in self.outputs[1:])
        return result

    def _fake(
        self, variant: str, names: list[str], /, *args: Any, **kwargs: Any
    ) -> Any:
        arguments = self._arguments(variant, names, args, kwargs)
        tensors = _tensors(arguments)
        inputs = [size for tensor in tensors for size in tensor.shape]

        def infer(number_of: Callable[[Any], int]) -> Any:
            geometry = {k: _geometry(v, number_of) for k, v in arguments.items()}
            return getattr(ops, self.class_name)._infer(**geometry)

        if variant.endswith("out") or not self.outputs:
            if all(map(_symbolic.has_example, inputs)):
                infer(_symbolic.example_of)
            return None
        specs = infer(_symbolic.example_of)
        divisors = arguments.get(self.divided_by or "", 1)
        sizes = iter(
            _symbolic.output_sizes(
                inputs,
                lambda f: [n for spec in infer(f) if spec for n in spec[0]],
                divisors if isinstance(divisors, int) else math.lcm(*divisors),
            )
        )
        leader = next((t for t in tensors if t.device.type != "cpu"), tensors[0])
        results: list[torch.Tensor] = []
        for spec in specs:
            if spec:
                shape = [next(sizes) for _ in spec[0]]
                results.append(leader.new_empty(shape, dtype=getattr(torch, spec[1])))
            else:
                results.append(results[0].new_empty(0))
        return tuple(results) if len(results) > 1 else results[0]
