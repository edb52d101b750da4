"""What the tests of the operators that quantize their results share."""

import math

import torch

from ops.kernels.quantization.quantization_testing import for_each_row, scales
from tests.harness import N, Refused, T, native_only
from tests.harness.compare import assert_equal, assert_rounds_from, assert_same_bits

FLOAT8 = torch.float8_e4m3fn
_OPTIONS = ("scale", "scale_ub", "quant_dtype", "group_size")
_BOUND = T(1, dtype=torch.float32, between=(2, 3))
_ERROR = 8 * torch.finfo(torch.float32).eps  # As in `assert_rounds_from`.


def samples(sample):
    """`sample(*shape, **others)` is the record's own, for that shape of `out`."""
    return (
        sample(N, 1024, group_size=128),
        sample(N, 3, 77, quant_dtype=torch.int8),
        sample(N, 2880, scale=scales(1)),
        sample(N, 4096, quant_dtype=FLOAT8),
        sample(N, 3, 13, scale=scales(N, 3, 1), quant_dtype=torch.int8),
        sample(N, 2054, group_size=1027, quant_dtype=torch.int8),
        sample(N, 15, group_size=5, scale_ub=_BOUND),
        sample(N, 3, group_size=1),
        sample(N, 7168, group_size=128, scale_ub=_BOUND),
        sample(N, 320, group_size=64, quant_dtype=torch.int8),
        sample(N, 16, group_size=8),
        sample(N, 128, group_size=128),
        sample(18432, scale_ub=_BOUND),
        sample(N, 0),
        sample(N, 0, group_size=128),
    )


def refused(sample):
    int8 = dict(quant_dtype=torch.int8)
    return (
        Refused(
            TypeError, "`quant_dtype` must be", **sample(8, quant_dtype=torch.half)
        ),
        *(
            Refused(ValueError, message, **sample(N, 8, **change))
            for message, change in [
                ("`scale` must have shape (5, 1)", dict(scale=scales(N))),
                ("`scale_ub` must be one value", dict(scale_ub=scales(2))),
                ("with no `scale`", dict(scale=_BOUND, scale_ub=_BOUND)),
                ("must be left out for int8", dict(scale_ub=_BOUND, **int8)),
                ("left out with a `group_size`", dict(scale=_BOUND, group_size=4)),
                ("the last size of `out`, 8; got 3", dict(group_size=3)),
                ("`group_size` must be positive", dict(group_size=0)),
            ]
        ),
    )


def _scales(groups, dtype, scale_ub):
    largest = torch.nn.functional.pad(groups.abs(), [0, 1]).amax(-1)
    if dtype == torch.int8:
        return largest / 127
    largest = largest if scale_ub is None else largest.minimum(scale_ub.reshape(()))
    return (largest / 448).clamp(min=1 / (448 * 512))


def _quantized(quotients, dtype):
    if dtype == torch.int8:
        return quotients.nan_to_num().round().clamp(-128, 127)
    return quotients.clamp(-448, 448).to(dtype).float()


class QuantizingTests:
    """Comes before `OperatorTest` among the bases of a record.

    Its `reference` and `magnitude` take no option of the quantization, and give the
    results before it.
    """

    @classmethod
    def check(cls, op, values, results, float_dtype):
        """Each quantized value is that of a result within float32's error."""
        inputs = {k: v for k, v in values.items() if k not in _OPTIONS}
        exact, *changed = op.exact(inputs, float_dtype)
        sizes = op.exact(inputs, float_dtype, cls.magnitude)[0].abs()
        out, scale, *others = results.values()
        for result, expected in zip(others, changed, strict=True):
            assert_rounds_from(result, expected)

        dtype = values.get("quant_dtype") or FLOAT8
        assert (out.dtype, out.shape, scale.dtype) == (dtype, exact.shape, torch.float)
        width, size = out.shape[-1], values.get("group_size")
        split = [width // size, size] if size else [1, width]
        out, exact, sizes = (x.unflatten(-1, split) for x in (out, exact, sizes))
        if values.get("scale") is None:
            rule = dtype, values.get("scale_ub")
            assert_rounds_from(scale, _scales(exact, *rule), _scales(sizes, *rule))
        else:
            assert_equal(scale, for_each_row(values["scale"], values["input"]))

        sizes = sizes.double().clamp(min=torch.finfo(torch.float32).tiny)
        error = (_ERROR * sizes).nan_to_num(posinf=0)
        low, middle, high = (
            _quantized((exact + side * error).float() / scale[..., None], dtype)
            for side in (-1, 0, 1)
        )
        out = out.float()
        assert ((low <= out) & (out <= high) | out.isnan() & middle.isnan()).all()

    @native_only
    def test_many_rows_have_the_bits_of_a_few(self, gpu_op):
        """A thread then holds more of a row."""
        for sample in gpu_op.samples:
            if sample["input"].batched:
                few = gpu_op.values(sample, torch.bfloat16, rows=3)
                picks = torch.arange(300) % 3
                many = gpu_op.rebatched(few, lambda x, i=picks: x[i], sample)
                expected = {k: v[picks] for k, v in gpu_op.results(few).items()}
                assert_same_bits(gpu_op.run_guarded(many, expected), expected)

    def test_scales_in_deep_gemms_layout(self, op):
        values = op.values()
        expected = op.results(values)["scale_out"]
        memory = torch.full([expected.shape[1], 8], math.nan, device=op.device).T
        op(**op.on_device(values), scale_out=memory[:5])
        assert_equal(memory[:5], expected)
        assert memory[5:].isnan().all()
