"""An operator under test, on one device with one implementation."""

import dataclasses
import re
from collections.abc import Callable

import pytest
import torch

from infini import ops
from tests.harness import compare
from tests.harness.layouts import Placed
from tests.harness.record import T
from tools.generator import model


def each_tensor(function, arguments):
    return {k: function(v) if torch.is_tensor(v) else v for k, v in arguments.items()}


def tensor_names(arguments):
    return [name for name, value in arguments.items() if torch.is_tensor(value)]


@dataclasses.dataclass
class Subject:
    schema: model.Operator
    reference: Callable
    samples: list[dict]
    device: str
    implementation: int

    @property
    def op_class(self):
        return getattr(ops, self.schema.class_name)

    @property
    def batched(self):
        """The names of the first sample's tensors that have the batch dimension."""
        return [k for k, v in self.samples[0].items() if isinstance(v, T) and v.batched]

    def __call__(self, **arguments):
        function = getattr(ops, self.schema.name)
        return function(**arguments, implementation_index=self.implementation)

    def values(self, sample=None, dtype=torch.float32, rows=5, seed=0):
        """Returns the arguments of a sample, by default the first, on the CPU."""
        generator = torch.Generator().manual_seed(seed)
        return {
            name: value.values(dtype, rows, generator)
            if isinstance(value, T)
            else value
            for name, value in (sample or self.samples[0]).items()
        }

    def on_device(self, values):
        return each_tensor(lambda tensor: tensor.to(self.device, copy=True), values)

    def exact(self, values, float_dtype=torch.float64):
        def widen(tensor):
            return tensor.to(float_dtype if tensor.is_floating_point() else torch.int64)

        return self.reference(**each_tensor(widen, values))

    def run(self, values):
        """Returns the result for contiguous tensors, on the CPU."""
        return self(**self.on_device(values)).cpu()

    def run_guarded(self, values, like, layouts=None):
        """Returns the result in the given layouts, and checks what else was written.

        The output starts as the complement of `like`, so all of it must be written.
        """
        values = {**values, "out": (~compare.bits(like)).view(like.dtype)}
        placed = {
            name: Placed(
                values[name], self.device, (layouts or {}).get(name, "contiguous")
            )
            for name in tensor_names(values)
        }
        result = self(**{**values, **{k: v.argument for k, v in placed.items()}})
        out = placed.pop("out")
        assert result is out.argument
        assert all(tensor.is_unchanged() for tensor in placed.values())
        return out.read()

    def assert_refused(self, error, message, arguments):
        """Asserts that the call raises, names the operator, and writes nothing."""
        plain = [
            v for v in arguments.values() if type(v) is torch.Tensor and not v.is_neg()
        ]
        before = [tensor.clone() for tensor in plain]
        with pytest.raises(error, match=f"^{self.schema.name}: .*{re.escape(message)}"):
            self(**arguments)
        for tensor, saved in zip(plain, before, strict=True):
            compare.assert_same_bits(tensor, saved)
