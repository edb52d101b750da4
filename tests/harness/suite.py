"""The base class of an operator's test."""

import functools
import math

import pytest
import torch

from tests.harness import compare, devices
from tests.harness.promises_autograd import AutogradPromises
from tests.harness.promises_batch import BatchPromises
from tests.harness.promises_compile import CompilePromises
from tests.harness.promises_gpu import GpuPromises
from tests.harness.promises_memory import MemoryPromises
from tests.harness.promises_process import ProcessPromises
from tests.harness.promises_random import RandomPromises
from tests.harness.promises_values import ValuePromises
from tests.harness.subject import Subject
from tools.generator import parser

# A test takes one of these fixtures, and so runs on its devices.
_DEVICES = {"op": ["cpu", devices.GPU], "cpu_op": ["cpu"], "gpu_op": [devices.GPU]}


@functools.cache
def _schema(test_path):
    return parser.parse(test_path.parent / "schema.py", test_path.parent.name)


class OperatorTest(
    ValuePromises,
    BatchPromises,
    MemoryPromises,
    GpuPromises,
    ProcessPromises,
    AutogradPromises,
    CompilePromises,
    RandomPromises,
):
    """Checks every promise of docs/promises.md for the operator beside the subclass.

    The subclass is a record:
        reference: The operator in plain torch. It gets float64 or int64 tensors, and
            returns the outputs and then the arguments that change in place. A
            parameter `rounded` gets a function that rounds to the dtype under test.
        samples: Valid arguments by name. The first is a typical call, and its results
            have the batch dimension `N`.
        refused: Arguments that the operator's own checks must turn down.

    It may also have:
        magnitude: Like `reference`, but returns what each error is relative to.
        is_exact: The reference gets the dtypes as they are, and must match bit for bit.
        any_rank: False if the batch can only be one dimension.
        whole_batch: The results in which a row of the batch has no row of its own.
        batch_second: Those of them whose second dimension is the batch.
        long_sums: Samples whose order of summing depends on the batch, but for the
            switch of batch invariance.
        any_length: The outputs that may be longer than they need be.
        opaque: The tensors that have one layout, and whose bytes mean nothing apart.
        largest: The largest finite special value to try.
        promotes: The result's dtype may differ from its inputs', as its own tests show.
        is_fused_in_torch: Implementation 8 is one kernel of torch's, with its error.
        aten_waits: Implementation 8 waits for the device.
        uses_amx: Its bfloat16 and int8 cases run again without AMX. A family needs one
            such record for each.

    The dtypes and the inputs that may be written in place come from the schema.
    """

    samples = ()
    refused = ()
    magnitude = None
    is_exact = False
    any_rank = True
    whole_batch = ()
    batch_second = ()
    long_sums = ()
    any_length = ()
    opaque = ()
    largest = math.inf
    promotes = False
    is_fused_in_torch = False
    aten_waits = False
    uses_amx = False

    @staticmethod
    def has_separate_rows(op, sample):
        """Whether each row of the batch has results of its own."""
        results = op.with_batch_first(op.results(op.values(sample, rows=11)))
        return {result.shape[:1] for result in results.values()} == {(11,)}

    @classmethod
    def sums_by_batch(cls, op):
        """Whether a row's bits may depend on its batch, without the switch."""
        return bool(cls.long_sums)

    @staticmethod
    def assert_alike(op, results, expected):
        """Compares the results for equal values in other layouts or batches."""
        compare.assert_same_bits(results, expected)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        exact = op.exact(values, float_dtype)
        scales = (
            op.exact(values, float_dtype, cls.magnitude)
            if cls.magnitude
            else [None] * len(exact)
        )
        for result, expected, scale in zip(
            results.values(), exact, scales, strict=True
        ):
            if cls.is_exact:
                compare.assert_equal(result, expected)
            else:
                assert result.dtype == (values.get("dtype") or values[op.data[0]].dtype)
                compare.assert_rounds_from(result, expected, scale)

    def pytest_generate_tests(self, metafunc):
        schema = _schema(metafunc.definition.path)
        dtypes = {name: getattr(torch, name) for name in schema.dtypes}
        floats = {
            k: v for k, v in dtypes.items() if v.is_floating_point and v.itemsize > 1
        }
        with_aten = not hasattr(metafunc.function, "native_only")
        for name in metafunc.fixturenames:
            if name in _DEVICES:
                targets = devices.targets(schema.class_name, _DEVICES[name], with_aten)
                metafunc.parametrize(name, targets, indirect=True)
            elif choices := {"dtype": dtypes, "float_dtype": floats or dtypes}.get(
                name
            ):
                metafunc.parametrize(name, list(choices.values()), ids=list(choices))

    def _subject(self, request):
        return Subject(_schema(request.path), type(self), *request.param)

    op = pytest.fixture(_subject, name="op")
    cpu_op = pytest.fixture(_subject, name="cpu_op")
    gpu_op = pytest.fixture(_subject, name="gpu_op")
