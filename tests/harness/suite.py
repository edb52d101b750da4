"""The base class of an operator's test."""

import inspect
from pathlib import Path

import pytest
import torch

from tests.harness import devices
from tests.harness.promises_gpu import GpuPromises
from tests.harness.promises_memory import MemoryPromises
from tests.harness.promises_process import ProcessPromises
from tests.harness.promises_values import ValuePromises
from tests.harness.subject import Subject
from tools.generator import parser

# A test takes one of these fixtures, and so runs on its devices.
_DEVICES = {"op": ["cpu", "cuda"], "cpu_op": ["cpu"], "gpu_op": ["cuda"]}


class OperatorTest(ValuePromises, MemoryPromises, GpuPromises, ProcessPromises):
    """Checks every promise of docs/promises.md for the operator beside the subclass.

    The subclass is a record:
        reference: The operator in plain torch. It gets float64 or int64 tensors.
        samples: Valid arguments by name. The first is a typical call, and has the
            batch dimension `N`.
        refused: Arguments that the operator's own checks must turn down.

    The dtypes and the inputs that may be written in place come from the schema.
    """

    samples = ()
    refused = ()

    @classmethod
    def schema(cls):
        folder = Path(inspect.getfile(cls.reference)).parent
        return parser.parse(folder / "schema.py", folder.name)

    def pytest_generate_tests(self, metafunc):
        schema = self.schema()
        dtypes = {name: getattr(torch, name) for name in schema.dtypes}
        floats = {k: v for k, v in dtypes.items() if v.is_floating_point}
        for name in metafunc.fixturenames:
            if name in _DEVICES:
                targets = devices.targets(schema.class_name, _DEVICES[name])
                metafunc.parametrize(name, targets, indirect=True)
            elif choices := {"dtype": dtypes, "float_dtype": floats}.get(name):
                metafunc.parametrize(name, list(choices.values()), ids=list(choices))

    def _subject(self, request):
        return Subject(
            self.schema(), type(self).reference, list(self.samples), *request.param
        )

    op = pytest.fixture(_subject, name="op")
    cpu_op = pytest.fixture(_subject, name="cpu_op")
    gpu_op = pytest.fixture(_subject, name="gpu_op")
