"""Right or refused, numerics, and padding."""

import math

import numpy as np
import pytest
import torch

from tests.harness.compare import assert_rounds_from, assert_same_bits, compute_dtype
from tests.harness.dlpack import Foreign
from tests.harness.subject import each_tensor, tensor_names


def _special_values(dtype):
    info = torch.finfo(dtype)
    magnitudes = [
        0.0,
        math.inf,
        info.max,
        info.max / 3,
        info.tiny,
        info.tiny / 4,
        100.0,
    ]
    return [math.nan, *magnitudes, *(-value for value in magnitudes)]


def _to_numpy(tensor):
    import ml_dtypes  # noqa: F401  (It teaches NumPy the name "bfloat16".)

    name = str(tensor.dtype).removeprefix("torch.")
    return tensor.view(torch.uint8).numpy().view(np.dtype(name))


class ValuePromises:
    def test_samples(self, op, dtype):
        for sample in op.samples:
            values = op.values(sample, dtype)
            result = op.run(values)
            assert result.dtype == dtype
            assert_rounds_from(result, op.exact(values))
            assert_same_bits(op.run_guarded(values, result), result)

    @pytest.mark.parametrize("rows", [0, 1, 67])
    def test_batch_sizes(self, op, float_dtype, rows):
        values = op.values(dtype=float_dtype, rows=rows)
        assert_rounds_from(op.run_guarded(values, op.run(values)), op.exact(values))

    def test_special_values_behave_as_in_torch(self, op, float_dtype):
        values = op.values(dtype=float_dtype)
        names = tensor_names(values)
        for special in _special_values(float_dtype):
            for changed in [*([name] for name in names), names]:
                trial = each_tensor(torch.clone, values)
                for name in changed:
                    trial[name].view(-1)[::1001] = special
                    trial[name][-1] = special
                exact = op.exact(trial, compute_dtype(float_dtype))
                assert_rounds_from(op.run(trial), exact)

    def test_padding_rows_do_not_touch_real_ones(self, op, float_dtype):
        values = op.values(dtype=float_dtype, rows=9)
        expected = op.run(values)
        for name in op.batched:
            values[name][1::2] = math.nan
        assert_same_bits(op.run(values)[::2], expected[::2])

    def test_a_row_has_the_same_bits_in_any_batch(self, op, float_dtype):
        values = op.values(dtype=float_dtype, rows=300)
        alone = {**values, **{name: values[name][171:172] for name in op.batched}}
        assert_same_bits(op.run(alone), op.run(values)[171:172])

    def test_numpy_arrays_give_the_same_bits(self, cpu_op, dtype):
        values = cpu_op.values(dtype=dtype)
        result = cpu_op(**each_tensor(_to_numpy, values))
        expected = _to_numpy(cpu_op.run(values))
        assert (type(result), result.dtype) == (np.ndarray, expected.dtype)
        assert result.tobytes() == expected.tobytes()

    def test_parameters_are_ordinary_inputs(self, op):
        values = op.values()
        result = op(**each_tensor(torch.nn.Parameter, op.on_device(values)))
        assert type(result) is torch.Tensor and not result.requires_grad
        assert result.device.type == op.device
        assert_same_bits(result, op.run(values))

    def test_refuses_what_the_record_lists(self, op):
        for case in self.refused:
            arguments = op.on_device(op.values(case.arguments))
            op.assert_refused(case.error, case.message, arguments)

    def test_refuses_a_wrong_output(self, op):
        arguments = op.on_device(op.values())
        out = op(**arguments).fill_(7)
        for error, message, wrong in [
            (ValueError, f"`out` must have shape {tuple(out.shape)}", out[1:]),
            (ValueError, "`out` must have shape", out[None]),
            (TypeError, "`out` must have", out.int()),
            (TypeError, "`out` must be a tensor or None, got list", [0.0]),
        ]:
            op.assert_refused(error, message, {**arguments, "out": wrong})

    def test_refuses_a_wrong_input(self, op):
        arguments = op.on_device(op.values())
        arguments["out"] = op(**arguments).fill_(7)
        for name in tensor_names(arguments):
            tensor = arguments[name]
            for error, message, wrong in [
                (TypeError, "must be a tensor", "text"),
                (
                    TypeError,
                    "must have one of the dtypes",
                    tensor.to(torch.float8_e5m2),
                ),
                (
                    TypeError,
                    "must have a bool, integer or float",
                    tensor.to(torch.complex64),
                ),
                (
                    ValueError,
                    "must have at most 64",
                    Foreign(tensor, shape=[1] * 65, strides=[1] * 65),
                ),
                (
                    ValueError,
                    "must span at most",
                    Foreign(tensor, shape=[2**40] * 2, strides=[0, 0]),
                ),
            ]:
                op.assert_refused(
                    error, f"`{name}` {message}", {**arguments, name: wrong}
                )
