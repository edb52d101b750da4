"""An operator under test, on one device with one implementation.

Its arguments are a dict, in which a list's members have names like `tensors[0]`.
Its results are a dict too: the outputs, and the arguments that it changes in place.
"""

import dataclasses
import inspect
import re

import pytest
import torch

from infini import ops
from tests.harness import compare
from tests.harness.devices import ATEN
from tests.harness.layouts import Placed, bits
from tests.harness.record import N, T
from tools.generator import model


def each_tensor(function, arguments):
    return {k: function(v) if torch.is_tensor(v) else v for k, v in arguments.items()}


def tensor_names(arguments):
    return [name for name, value in arguments.items() if torch.is_tensor(value)]


def parameter_of(name):
    return name.partition("[")[0]


def flattened(arguments):
    flat = {}
    for name, value in arguments.items():
        if isinstance(value, list) and value:
            flat |= {f"{name}[{i}]": member for i, member in enumerate(value)}
        else:
            flat[name] = value
    return flat


def grouped(flat):
    arguments = {}
    for name, value in flat.items():
        if parameter_of(name) == name:
            arguments[name] = value
        else:
            arguments.setdefault(parameter_of(name), []).append(value)
    return arguments


def _picked_along(dim, pick, tensor):
    if dim == 0:
        return pick(tensor)
    return pick(tensor.movedim(dim, 0)).movedim(0, dim).contiguous()


def _as_tuple(results):
    return (
        results if isinstance(results, tuple) else () if results is None else (results,)
    )


@dataclasses.dataclass
class Subject:
    schema: model.Operator
    record: type  # The subclass of OperatorTest.
    device: str
    implementation: int
    config: ops.Config | None = None

    @property
    def op_class(self):
        return getattr(ops, self.schema.class_name)

    @property
    def options(self):
        return dict(implementation_index=self.implementation, config=self.config)

    @property
    def has_torchs_error(self):
        return self.implementation == ATEN and self.record.is_fused_in_torch

    @property
    def samples(self):
        return [flattened(sample) for sample in self.record.samples]

    @property
    def specs(self):
        """The first sample's tensors."""
        return {k: v for k, v in self.samples[0].items() if isinstance(v, T)}

    @property
    def batched(self):
        """The names of those that have the batch dimension."""
        return [name for name, spec in self.specs.items() if spec.batched]

    @property
    def data(self):
        """The names of those that take the dtype under test."""
        return [name for name, spec in self.specs.items() if not spec.dtype]

    @property
    def outputs(self):
        """The names of the first sample's outputs."""
        return self.outputs_of(self.samples[0])

    def outputs_of(self, arguments):
        return [
            p.name
            for p in self.schema.outputs
            if not p.allocated_with or any(map(arguments.get, p.allocated_with))
        ]

    def by_row(self, results):
        """Returns the results that have a row for each of the batch's, and no more."""
        return {k: v for k, v in results.items() if k not in self.record.whole_batch}

    def with_batch_first(self, results):
        """Returns those, and the results that have the batch as their second dimension."""
        return self.by_row(results) | {
            name: results[name].transpose(0, 1) for name in self.record.batch_second
        }

    def mutated(self, arguments):
        return [
            p.name
            for p in self.schema.tensors
            if arguments.get(p.name) is not None
            and not p.is_output
            and (
                p.is_written
                or (p.mutable_with and arguments.get(p.mutable_with.name) is not None)
            )
        ]

    def __call__(self, **arguments):
        function = getattr(ops, self.schema.name)
        try:
            return function(**self.options | grouped(arguments))
        except NotImplementedError as error:
            if "must not be float64 on iluvatar" in str(error):
                pytest.skip(str(error))
            raise

    def invoke(self, arguments, function=None):
        """Calls the operator on these very arguments, and returns the results."""
        outputs = _as_tuple(
            function(**grouped(arguments)) if function else self(**arguments)
        )
        results = dict(zip(self.outputs_of(arguments), outputs, strict=True))
        return results | {name: arguments[name] for name in self.mutated(arguments)}

    def values(self, sample=None, dtype=torch.float32, rows=5, seed=0):
        """Returns the arguments of a sample, by default the first, on the CPU."""
        generator = torch.Generator().manual_seed(seed)
        return {
            name: value.values(dtype, rows, generator)
            if isinstance(value, T)
            else value
            for name, value in flattened(sample or self.samples[0]).items()
        }

    def rebatched(self, values, pick, sample=None):
        """Returns a sample's values with the rows that `pick(tensor)` gives."""
        specs = {k: v for k, v in (sample or self.specs).items() if isinstance(v, T)}
        picked = {
            name: spec.rebatched(_picked_along(spec.shape.index(N), pick, values[name]))
            for name, spec in specs.items()
            if N in spec.shape
        }
        return (
            values
            | picked
            | {
                name: spec.values(None, len(next(iter(picked.values()))), None).to(
                    values[name].device
                )
                for name, spec in specs.items()
                if spec.follows_rows
            }
        )

    def on_device(self, values):
        return each_tensor(lambda tensor: tensor.to(self.device, copy=True), values)

    def with_outputs(self, values):
        """Returns `values` on the device, with outputs that are wrong in every bit."""
        return self.on_device(values | self._spoiled(values, self.results(values)))

    def _spoiled(self, values, results):
        names = self.outputs_of(values)
        return {k: (~bits(results[k])).view(results[k].dtype) for k in names}

    def results(self, values):
        """Returns the results for contiguous copies of `values`, on the CPU."""
        return each_tensor(torch.Tensor.cpu, self.invoke(self.on_device(values)))

    def run(self, values):
        """Returns the only result."""
        (result,) = self.results(values).values()
        return result

    def run_guarded(self, values, like=None, layouts=None):
        """Returns the results in the given layouts, and checks what else was written.

        Outputs start as the complement of those in `like`, so all must be written.
        """
        values = values | self._spoiled(values, like or self.results(values))
        layouts = (layouts or {}) | dict.fromkeys(self.record.opaque, "contiguous")
        placed = {
            name: Placed(values[name], self.device, layouts.get(name, "contiguous"))
            for name in tensor_names(values)
        }
        results = self.invoke(values | {k: v.argument for k, v in placed.items()})
        assert all(result is placed[name].argument for name, result in results.items())
        assert all(placed[name].is_unchanged() for name in placed.keys() - results)
        return {name: placed[name].read() for name in results}

    def exact(self, values, float_dtype=torch.float64, function=None):
        """Returns the reference's results, or `function`'s, for widened values."""

        def widen(tensor):
            wide = float_dtype if tensor.is_floating_point() else torch.int64
            return tensor.to(tensor.dtype if self.record.is_exact else wide, copy=True)

        function = function or self.record.reference
        arguments = grouped(each_tensor(widen, values))
        if "rounded" in inspect.signature(function).parameters:
            arguments["rounded"] = lambda x: x.to(values[self.data[0]].dtype).to(
                x.dtype
            )
        return _as_tuple(function(**arguments))

    def check(self, values, results=None, float_dtype=torch.float64):
        """Asserts that the results, by default those of a plain call, are right."""
        results = results or self.results(values)
        if self.has_torchs_error:
            (result,) = results.values()
            return compare.assert_close(result, self.exact(values, float_dtype)[0])
        self.record.check(self, values, results, float_dtype)

    def assert_alike(self, results, expected):
        """Compares the results for equal values in other layouts or batches."""
        if self.implementation != ATEN or self.record.is_exact:
            return self.record.assert_alike(self, results, expected)
        for name, result in results.items():  # torch picks its loops by the layout.
            compare.assert_close(result, expected[name])

    def assert_refused(self, error, message, arguments):
        """Asserts that the call raises, names the operator, and writes nothing."""
        plain = [
            v for v in arguments.values() if type(v) is torch.Tensor and not v.is_neg()
        ]
        before = [bits(tensor).clone().view(tensor.dtype) for tensor in plain]
        with pytest.raises(error, match=f"^{self.schema.name}: .*{re.escape(message)}"):
            self(**arguments)
        for tensor, saved in zip(plain, before, strict=True):
            compare.assert_same_bits(tensor, saved)
