import pytest
import torch

from ops.kernels.quantization import quantization_testing as shared
from tests.harness import N, OperatorTest, Refused, T, native_only
from tests.harness.compare import assert_same_bits
from tests.harness.devices import capture

_BOUND = T(1, dtype=torch.float32, between=(7, 8))
_PER_TENSOR = dict(use_per_token_if_dynamic=False)


class TestScaledFp8Quant(OperatorTest):
    is_exact = True
    samples = (
        *shared.SAMPLES,
        dict(input=T(N, 100), scale_ub=_BOUND),
        dict(input=T(N, 4096), **_PER_TENSOR),
        dict(input=T(N, 3, 1027), **_PER_TENSOR),
        dict(input=T(N, 100), scale_ub=_BOUND, **_PER_TENSOR),
        dict(input=T(N, 16), scale=shared.scales(1), **_PER_TENSOR),
        dict(input=T(77), **_PER_TENSOR),
        dict(input=T(N, 0), **_PER_TENSOR),
    )
    refused = (
        *shared.REFUSED,
        Refused(ValueError, "must be one value", input=T(4), scale_ub=shared.scales(2)),
        Refused(
            ValueError, "with no `scale`", input=T(4), scale=_BOUND, scale_ub=_BOUND
        ),
    )

    @staticmethod
    def reference(input, scale=None, scale_ub=None, use_per_token_if_dynamic=True):
        if scale is None:
            numbers = input.where(~input.isnan(), 0).flatten()
            largest = shared.largest(input if use_per_token_if_dynamic else numbers)
            largest = largest if scale_ub is None else largest.minimum(scale_ub)
            scale = (largest / 448).clamp(min=1 / (448 * 512))
        else:
            scale = shared.for_each_row(scale, input)
        return (input.float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn), scale

    @pytest.mark.parametrize("rows", [0, 1, 67, 2048, 70001])
    def test_any_row_may_set_a_tensors_scale(self, op, float_dtype, rows):
        values = op.values(dict(input=T(N, 24), **_PER_TENSOR), float_dtype, rows)
        for place, size in [(slice(1), 100), (slice(-1, None), -200)]:
            values["input"].view(-1)[place] = size
            op.check(values, op.run_guarded(values))

    @pytest.mark.parametrize("special", [torch.nan, -torch.inf, 0])
    def test_special_values_and_a_tensors_scale(self, op, float_dtype, special):
        values = op.values(dict(input=T(N, 512), **_PER_TENSOR), float_dtype)
        for rows in (slice(1, None, 2), slice(None)):
            values["input"][rows] = special
            op.check(values)

    @native_only
    def test_a_graph_finds_a_tensors_scale_anew(self, gpu_op):
        values = gpu_op.values(dict(input=T(300, 4096), **_PER_TENSOR))
        arguments = gpu_op.on_device(values)
        with capture() as graph:
            results = gpu_op.invoke(arguments)
        for _ in range(3):
            arguments["input"].copy_(values["input"].div_(3))
            graph.replay()
            assert_same_bits(results, gpu_op.results(values))
