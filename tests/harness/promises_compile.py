"""The operator as `torch.ops.infini` has it."""

import importlib

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from infini import ops
from tests.harness.compare import assert_same_bits
from tests.harness.devices import native_only
from tests.harness.subject import each_tensor, grouped


def _registered(op):
    if op.implementation != 0:
        pytest.skip("all implementations share one registration")
    importlib.import_module("infini.ops.torch")
    return getattr(torch.ops.infini, op.schema.name)


def _for_torch(op, overload, arguments):
    """Returns the positional and the keyword arguments of an overload."""
    keywords = grouped(arguments)
    for p in op.schema.tensors:
        if p.kind.binding == "Operand" and not torch.is_tensor(keywords.get(p.name)):
            keywords |= {p.name: None, f"{p.name}_number": keywords.get(p.name)}
    if isinstance(keywords.get("padding"), str):
        keywords["padding_name"] = keywords.pop("padding")
    taken = {argument.name for argument in overload._schema.arguments}
    for flag in {flag for p in op.schema.named for flag in p.allocated_with} - taken:
        keywords.pop(flag, None)
    positional = [
        keywords.pop(argument.name, argument.default_value)
        for argument in overload._schema.arguments
        if not argument.kwarg_only
    ]
    return tuple(positional), keywords


def _with_float8(compare):
    """opcheck compares by a function that takes no float8."""

    def widened(tensor):
        return tensor.float() if tensor.itemsize == 1 else tensor

    return lambda a, b, **options: compare(widened(a), widened(b), **options)


class CompilePromises:
    @native_only
    def test_opcheck(self, op, monkeypatch):
        registered = _registered(op)
        monkeypatch.setattr(torch, "allclose", _with_float8(torch.allclose))
        for name in registered.overloads():
            arguments = op.on_device(op.values())
            if name == "empty" or (name.startswith("pure") and op.mutated(arguments)):
                continue
            if name.endswith("out"):
                arguments = op.with_outputs(op.values())
                arguments |= {k: torch.zeros_like(arguments[k]) for k in op.outputs}
            overload = getattr(registered, name)
            torch.library.opcheck(overload, *_for_torch(op, overload, arguments))

    @native_only
    def test_symbolic_shapes_hold_for_another_batch(self, op):
        from torch.fx.experimental.symbolic_shapes import (
            ShapeEnv,  # It is slow to load.
        )

        registered = _registered(op)
        # A batch of 8 is also many a sample's other size.
        for sample in op.samples:
            values = op.values(sample, rows=8)
            if not op.outputs or "out" in values:
                continue
            environment = ShapeEnv(duck_shape=False)
            with FakeTensorMode(shape_env=environment) as mode:
                fakes = each_tensor(mode.from_tensor, values)
                overload = getattr(registered, "empty", registered.default)
                positional, keywords = _for_torch(op, overload, fakes)
                outputs = overload(*positional, **keywords)
            # With no shapes in its schema, an operator ties the graph to the example.
            others = op.values(sample, rows=13 if op.schema.shapes else 8)
            sizes = {
                size.node.expr: other
                for name, fake in fakes.items()
                if torch.is_tensor(fake)
                for size, other in zip(fake.shape, others[name].shape, strict=True)
                if isinstance(size, torch.SymInt)
            }
            assert op.schema.shapes or all(size.is_number for size in sizes)
            outputs = [outputs] if torch.is_tensor(outputs) else outputs
            by_name = dict(
                zip([p.name for p in op.schema.outputs], outputs, strict=True)
            )
            expected = op.results(others)
            for name in op.outputs_of(values):
                output = by_name[name]
                shape = [
                    size if isinstance(size, int) else size.node.expr.xreplace(sizes)
                    for size in output.shape
                ]
                assert shape == list(expected[name].shape)
                assert output.dtype == expected[name].dtype

    @native_only
    def test_compiles_with_no_graph_break(self, op):
        _registered(op)
        function = getattr(ops, op.schema.name)
        torch.compiler.reset()

        @torch.compile(fullgraph=True, backend="aot_eager")
        def compiled(**arguments):
            return function(**arguments)

        for values in (op.values(), op.with_outputs(op.values())):
            results = op.invoke(op.on_device(values), compiled)
            assert_same_bits(results, op.results(op.values()))
