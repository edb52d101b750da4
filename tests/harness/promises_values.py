"""Right or refused, numerics, padding and indexes."""

import ast
import math

import numpy as np
import pytest
import torch

from infini import ops
from tests.harness.compare import assert_same_bits, compute_dtype
from tests.harness.devices import native_only
from tests.harness.dlpack import Foreign
from tests.harness.record import Index
from tests.harness.subject import each_tensor, parameter_of, tensor_names


def _special_values(dtype, largest):
    info = torch.finfo(dtype)
    largest = min(info.max, largest)
    magnitudes = [0.0, math.inf, largest, largest / 3, info.tiny, info.tiny / 4, 100.0]
    return [math.nan, *magnitudes, *(-value for value in magnitudes)]


def _to_numpy(tensor):
    import ml_dtypes  # noqa: F401  (It teaches NumPy the name "bfloat16".)

    name = str(tensor.dtype).removeprefix("torch.")
    return (
        tensor.view(-1)
        .view(torch.uint8)
        .numpy()
        .view(np.dtype(name))
        .reshape(tensor.shape)
    )


def _rows(op, results, rows):
    return each_tensor(lambda tensor: tensor[rows], op.by_row(results))


def _skip_without_floats(op):
    if not op.data:
        pytest.skip("it takes only integers")


class ValuePromises:
    def test_samples(self, op, dtype):
        for sample in op.samples:
            values = op.values(sample, dtype)
            results = op.results(values)
            op.check(values, results)
            assert_same_bits(op.run_guarded(values, results), results)

    @pytest.mark.parametrize("rows", [0, 1, 67])
    def test_batch_sizes(self, op, float_dtype, rows):
        values = op.values(dtype=float_dtype, rows=rows)
        op.check(values, op.run_guarded(values))

    def test_special_values_behave_as_in_torch(self, op, float_dtype):
        if op.has_torchs_error:
            pytest.skip("this is torch's own kernel")
        _skip_without_floats(op)
        values = op.values(dtype=float_dtype, rows=3)
        for special in _special_values(float_dtype, self.largest):
            for changed in {*((name,) for name in op.data), tuple(op.data)}:
                trial = each_tensor(torch.clone, values)
                for name in changed:
                    trial[name].view(-1)[::1001] = special
                    trial[name][-1] = special
                op.check(trial, float_dtype=compute_dtype(float_dtype))

    def test_padding_rows_do_not_touch_real_ones(self, op, float_dtype):
        _skip_without_floats(op)
        values = op.values(dtype=float_dtype, rows=9)
        expected = op.results(values)
        for name in {*op.batched} & {*op.data}:
            values[name][1::2] = math.nan
        real = slice(0, None, 2)
        assert_same_bits(_rows(op, op.results(values), real), _rows(op, expected, real))

    def test_an_index_out_of_range(self, op):
        """The CPU raises. A GPU changes nothing in place there, and writes zeros."""
        for sample in op.samples:
            for name in [
                k
                for k, v in sample.items()
                if isinstance(v, Index) and v.batched and v.dtype == torch.int64
            ]:
                values = op.values(sample)
                expected = op.results(values)
                for key, result in expected.items():
                    if key in op.outputs or sample[key].batched:
                        result[2] = values[key][2] if key in values else 0
                for stray in sample[name].strays:
                    values[name][2] = stray
                    if op.device == "cpu":
                        op.assert_refused(
                            IndexError, f"`{name}` must hold indexes", values
                        )
                    else:
                        assert_same_bits(op.run_guarded(values, expected), expected)

    def test_numpy_arrays_give_the_same_bits(self, cpu_op, dtype):
        values = cpu_op.values(dtype=dtype)
        expected = each_tensor(_to_numpy, cpu_op.results(values))
        for name, result in cpu_op.invoke(each_tensor(_to_numpy, values)).items():
            assert (type(result), result.dtype) == (np.ndarray, expected[name].dtype)
            assert result.tobytes() == expected[name].tobytes()

    @native_only
    def test_every_form_by_position(self, cpu_op):
        function = getattr(ops, cpu_op.schema.name)
        for form in cpu_op.schema.forms:
            # Keywords beside a short form may be refused as ambiguous.
            names = {parameter.name for parameter in form}
            fitting = (sample for sample in self.samples if names.issuperset(sample))
            values = cpu_op.values(next(fitting, self.samples[0]))

            def call(form=form, **named):
                defaults = {p.name: ast.literal_eval(p.default or "None") for p in form}
                return function(
                    *[named.pop(*pair) for pair in defaults.items()], **named
                )

            arguments = cpu_op.with_outputs(values)
            results = cpu_op.invoke(arguments, call)
            assert all(result is arguments[name] for name, result in results.items())
            assert_same_bits(results, cpu_op.results(values))

    def test_refuses_what_the_record_lists(self, op):
        for case in self.refused:
            op.assert_refused(
                case.error, case.message, op.on_device(op.values(case.arguments))
            )

    def test_refuses_a_wrong_output(self, op):
        arguments = op.with_outputs(op.values())
        for name in op.outputs:
            out = arguments[name]
            short = out[:0] if name in self.any_length else out[1:]
            for error, message, wrong in [
                (ValueError, f"must have shape {tuple(out.shape)}", short),
                (ValueError, "must have shape", out[None]),
                (TypeError, "must have", out.bool()),
                (TypeError, "must be a tensor or None, got list", [0.0]),
            ]:
                op.assert_refused(
                    error, f"`{name}` {message}", arguments | {name: wrong}
                )

    def test_refuses_a_wrong_input(self, op):
        arguments = op.with_outputs(op.values())
        dtypes = {p.name: p.dtypes or op.schema.dtypes for p in op.schema.tensors}
        for name in tensor_names(arguments):
            tensor = arguments[name]
            cases = [
                (TypeError, "must be a tensor", "text"),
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
            ]
            if "float8_e5m2" not in dtypes[parameter_of(name)]:
                cases.append(
                    (
                        TypeError,
                        "must have one of the dtypes",
                        tensor.to(torch.float8_e5m2),
                    )
                )
            for error, message, wrong in cases:
                op.assert_refused(
                    error, f"`{name}` {message}", arguments | {name: wrong}
                )
