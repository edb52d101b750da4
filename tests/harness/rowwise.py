"""What the tests of the row-wise operators share."""

import math

import torch

from tests.harness import OperatorTest, native_only
from tests.harness.compare import assert_same_bits
from tests.harness.devices import capture
from tests.harness.subject import each_tensor, tensor_names

_FEW = 11
# Over `kWorthStaging` of platforms/gpu/rowwise.cuh, and no multiple of a pack.
MANY = 8205


def few_and_many(op, sample, dtype):
    """Returns the values of many rows, and the results that a few of them get."""
    few = op.values(sample, dtype, rows=_FEW)
    op.check(few)
    input = few["input"]
    # A sum's special cases, and a mean that takes layer_norm a second pass.
    input[1, ..., -1], input[3, ..., 0], input[5] = math.nan, -math.inf, 0
    input[7] += 100
    picks = torch.arange(math.ceil(MANY / math.prod(input.shape[1:-1]))) % _FEW
    return (
        op.rebatched(few, lambda tensor: tensor[picks], sample),
        each_tensor(lambda tensor: tensor[picks], op.results(few)),
    )


class RowwiseTest(OperatorTest):
    """The record also has `of_width`, which returns samples with rows of that width."""

    @native_only
    def test_many_narrow_rows_have_the_bits_of_a_few(self, gpu_op, float_dtype):
        for width in (33, 50, 77, 100, 127, 129, 197, 255, 257, 385, 511):
            for sample in self.of_width(width):
                many, expected = few_and_many(gpu_op, sample, float_dtype)
                assert_same_bits(gpu_op.run_guarded(many, expected), expected)

    @native_only
    def test_many_narrow_rows_with_one_tensor_not_dense(self, gpu_op):
        many, expected = few_and_many(gpu_op, self.of_width(77)[0], torch.float16)
        for name in tensor_names(many | expected):
            for layout in ("unaligned", "packed_oddly", "every_other", "reversed"):
                results = gpu_op.run_guarded(many, expected, {name: layout})
                assert_same_bits(results, expected)

    @native_only
    def test_many_narrow_rows_in_place_in_a_graph_after_another_call(self, gpu_op):
        many, first = few_and_many(gpu_op, self.of_width(77)[0], torch.float16)
        written = "out" if "out" in first else "input"
        expected = gpu_op.results(many | first | {"input": first[written]})
        arguments = gpu_op.with_outputs(many)
        with capture() as graph:
            gpu_op(**arguments)
            results = gpu_op.invoke(arguments | {"input": arguments[written]})
        graph.replay()
        assert_same_bits(results, expected)
