import importlib

import pytest
import torch

from infini import ops
from ops.kernels.gemm.gemm_testing import (
    GATES,
    ROWS_FOR_EACH_HEIGHT,
    Exact,
    GemmTests,
    gated,
)
from tests.harness import N, OperatorTest, Refused, T, native_only
from tests.harness.compare import assert_rounds_from, assert_same_bits
from tests.harness.layouts import LAYOUTS

# Rows, depth and columns for each way that a GPU adds a bias.
_SIZES = [(1, 192, 200), (70, 192, 200), (900, 64, 200), (24, 2048, 200)]
_SIZES += [(70, 77, 200), (70, 192, 37), (1, 3072, 800), (13, 1040, 200), (35, 1032, 3)]
_SIZES += [(13, 520, 530), (67, 520, 40)]

_WIDE = dict(out_dtype=torch.float32)
_each_half = pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)

# For the GEMV and the skinny GEMM, which gate in their epilogues, and for the others.
_GATED_SIZES = [(1, 3072, 802), (5, 1040, 200), (13, 520, 38), (40, 192, 208)]
_GATED_SIZES += [(300, 576, 400), (70, 77, 2), (1100, 24, 34), (3, 0, 6)]
_GATED_SIZES += [(7, 1032, 6150), (11, 520, 530), (520, 64, 48), (20, 64, 48)]
# For Hopper's persistent GEMM: tiles of each height, a last one that is short or
# narrow, and several waves.
_WIDE_GATED_SIZES = [(20, 520, 7184), (50, 72, 16400), (100, 128, 16400)]
_WIDE_GATED_SIZES += [(200, 136, 16400), (2040, 136, 2000), (2300, 136, 2064)]
_WIDE_GATED_SIZES += [(11, 520, 7184), (1270, 72, 16400)]


def _gated(dtype, **shapes):
    """It has a dtype of its own, since float64 is refused."""
    tensors = {name: Exact(*shape, dtype=dtype) for name, shape in shapes.items()}
    return tensors | dict(activation="silu")


def _refused_gate(error, message, **change):
    sample = dict(input=T(N, 4), weight=T(6, 4), activation="silu")
    return Refused(error, message, **sample | change)


def _check_gate(op, sample, dtype, activation, layouts=None):
    """The sums are exact, so only the activation may be off, by a few epsilons."""
    values = op.values(sample, dtype)
    gate, up = op.exact(values)[0].chunk(2, -1)
    values["activation"] = activation
    (result,) = op.run_guarded(values, layouts=layouts or {}).values()
    assert result.dtype == sample.get("out_dtype", dtype)
    magnitude = 2 * (1 + gate.abs()) * up.abs() + torch.finfo(torch.float32).tiny
    assert_rounds_from(result, op.exact(values)[0], magnitude)


class TestLinear(GemmTests, OperatorTest):
    uses_amx = True
    samples = (
        dict(input=Exact(N, 192), weight=Exact(200, 192), bias=Exact(200)),
        dict(input=Exact(N, 1040), weight=Exact(37, 1040), bias=Exact(37)),
        dict(input=Exact(N, 3), weight=Exact(5, 3)),
        dict(input=Exact(2, 19, 77), weight=Exact(101, 77), bias=Exact(19, 1)),
        dict(input=Exact(576), weight=Exact(1536, 576), bias=Exact()),
        dict(input=Exact(N, 3, 40), weight=Exact(40), bias=Exact(3)),
        dict(input=Exact(33), weight=Exact(33)),
        dict(input=Exact(N, 0), weight=Exact(7, 0), bias=Exact(7)),
        dict(input=Exact(20, 0), weight=Exact(30, 0)),
        dict(input=Exact(N, 4), weight=Exact(0, 4), bias=Exact(0)),
        _gated(torch.bfloat16, input=(N, 192), weight=(208, 192), bias=(208,)),
        _gated(torch.float16, input=(40, 192), weight=(208, 192), bias=(208,)),
        _gated(torch.float16, input=(2, 19, 77), weight=(38, 77), bias=(19, 1)),
        _gated(torch.float32, input=(N, 40), weight=(6, 40), bias=(N, 6)),
        _gated(torch.bfloat16, input=(3072,), weight=(48, 3072)),
        _gated(torch.float32, input=(N, 4), weight=(0, 4)),
    )
    long_sums = (
        dict(input=Exact(N, 2304), weight=Exact(96, 2304), bias=Exact(96)),
        dict(input=Exact(N, 1100), weight=Exact(37, 1100)),
        _gated(torch.bfloat16, input=(N, 2304), weight=(96, 2304)) | _WIDE,
        _gated(torch.bfloat16, input=(N, 2304), weight=(96, 2304)),
        _gated(torch.bfloat16, input=(N, 520), weight=(528, 520)),
    )
    refused = (
        Refused(ValueError, "`input` must have rank 1", input=T(), weight=T(1, 1)),
        Refused(ValueError, "must have shape (out, 4)", input=T(N, 4), weight=T(4, 3)),
        Refused(ValueError, "must have shape (out, 4)", input=T(4), weight=T(2, 3, 4)),
        Refused(
            TypeError,
            "`weight` must have dtype float32",
            input=T(N, 4),
            weight=T(3, 4, dtype=torch.float16),
        ),
        Refused(
            TypeError,
            "`bias` must have dtype float32",
            input=T(N, 4),
            weight=T(3, 4),
            bias=T(3, dtype=torch.float64),
        ),
        Refused(
            TypeError,
            "or float32 for a half type; got bfloat16 for float32",
            input=T(N, 4),
            weight=T(3, 4),
            out_dtype=torch.bfloat16,
        ),
        Refused(
            TypeError,
            "or float32 for a half type; got float32 for float64",
            input=T(N, 4, dtype=torch.float64),
            weight=T(3, 4, dtype=torch.float64),
            out_dtype=torch.float32,
        ),
        Refused(
            TypeError,
            "`bias` must have dtype float32",
            input=T(N, 4, dtype=torch.float16),
            weight=T(3, 4, dtype=torch.float16),
            bias=T(3, dtype=torch.bfloat16),
            out_dtype=torch.float32,
        ),
        Refused(
            ValueError,
            "`bias` must broadcast to (5, 3)",
            input=T(N, 4),
            weight=T(3, 4),
            bias=T(4),
        ),
        _refused_gate(ValueError, "`activation` must be", activation="relu"),
        _refused_gate(ValueError, "an even number of rows, got 3", weight=T(3, 4)),
        _refused_gate(ValueError, "`weight` must have rank 2", weight=T(4)),
        _refused_gate(ValueError, "`bias` must broadcast to (5, 6)", bias=T(3)),
        _refused_gate(
            TypeError,
            "`input` cannot be float64",
            input=T(N, 4, dtype=torch.float64),
            weight=T(6, 4, dtype=torch.float64),
        ),
    )

    @staticmethod
    def reference(input, weight, bias=0, out_dtype=None, activation=None):
        return gated(torch.nn.functional.linear(input, weight) + bias, activation)

    @staticmethod
    def magnitude(input, weight, bias=0, out_dtype=None, activation=None):
        sums = torch.nn.functional.linear(input, weight) + bias
        if not activation:
            return sums
        gate, up = sums.chunk(2, -1)
        return 2 * (1 + gate) * up

    @staticmethod
    def depth(values):
        return values["input"].shape[-1] + (values.get("bias") is not None)

    @staticmethod
    def factors(a, b):
        return dict(input=a, weight=T(*reversed(b.shape)))

    def test_rows_that_lie_far_apart_in_a_batch(self, op):
        values = op.values(
            dict(input=Exact(2, 1, 8), weight=Exact(3, 8), bias=Exact(3)), torch.float16
        )
        arguments = op.on_device(values)
        memory = arguments["input"].new_empty(2**31 + 8)
        far = memory.as_strided([2, 1, 8], [2**31, 8, 1]).copy_(arguments["input"])
        op.check(values, op.invoke(arguments | dict(input=far)))

    def test_adds_to_a_residual_in_place(self, op, float_dtype):
        for rows, depth, width in _SIZES:
            sample = dict(input=T(N, depth), weight=T(width, depth), bias=T(N, width))
            values = op.values(sample, float_dtype, rows)
            arguments = op.on_device(values)
            op.check(values, op.invoke(arguments | {"out": arguments["bias"]}))

    @pytest.mark.parametrize("shape", [(), (-1,), (N, 1), (N, -1)], ids=str)
    @native_only
    def test_the_product_is_not_rounded_before_the_bias(self, op, float_dtype, shape):
        for rows, depth, width in _SIZES:
            bias = T(*(width if size == -1 else size for size in shape))
            sample = dict(input=T(N, depth), weight=T(width, depth), bias=bias)
            op.check(op.values(sample, float_dtype, rows))

    @_each_half
    def test_a_float32_output_in_every_layout(self, op, half):
        for sample in op.samples:
            values = op.values(sample | _WIDE, half)
            expected = op.results(values)
            op.check(values, expected)
            for layout in LAYOUTS:
                for names in (["out"], [*sample, "out"]):
                    layouts = dict.fromkeys(names, layout)
                    op.assert_alike(op.run_guarded(values, expected, layouts), expected)

    @_each_half
    @pytest.mark.parametrize("shape", [None, (), (-1,), (N, 1), (N, -1)], ids=str)
    def test_a_float32_output_is_never_rounded_to_a_half(self, op, half, shape):
        for rows, depth, width in [*_SIZES, (4, 1040, 200), (300, 512, 256)]:
            sample = dict(input=T(N, depth), weight=T(width, depth), **_WIDE)
            sizes = [width if size == -1 else size for size in shape or ()]
            biases = [dict(bias=T(*sizes, dtype=d)) for d in (half, torch.float32)]
            for bias in [{}] if shape is None else biases:
                values = op.values(sample | bias, half, rows)
                op.check(values, op.run_guarded(values))

    @_each_half
    def test_a_float32_output_adds_to_a_residual_in_place(self, op, half):
        for rows, depth, width in _SIZES:
            bias = T(N, width, dtype=torch.float32)
            sample = dict(input=T(N, depth), weight=T(width, depth), bias=bias)
            values = op.values(sample | _WIDE, half, rows)
            arguments = op.on_device(values)
            op.check(values, op.invoke(arguments | {"out": arguments["bias"]}))

    @pytest.mark.parametrize("activation", GATES)
    @pytest.mark.parametrize(
        "narrow", [torch.float16, torch.bfloat16, torch.float32], ids=str
    )
    def test_a_gated_activation(self, op, narrow, activation):
        for rows, depth, width in _GATED_SIZES:
            sample = dict(input=Exact(rows, depth), weight=Exact(width, depth))
            for bias in [{}, dict(bias=Exact(width)), dict(bias=Exact(rows, 1))]:
                _check_gate(op, sample | bias, narrow, activation)

    @_each_half
    @pytest.mark.parametrize("activation", GATES)
    def test_a_gated_layer_that_fills_a_card(self, gpu_op, half, activation):
        for rows, depth, width in _WIDE_GATED_SIZES:
            sample = dict(input=Exact(rows, depth), weight=Exact(width, depth))
            _check_gate(gpu_op, sample | dict(bias=Exact(width)), half, activation)

    @_each_half
    def test_each_height_of_a_gated_tile(self, gpu_op, half):
        for rows in ROWS_FOR_EACH_HEIGHT:
            sample = dict(input=Exact(rows, 72), weight=Exact(16400, 72))
            _check_gate(gpu_op, sample, half, "silu")

    @_each_half
    @pytest.mark.parametrize("options", [{}, _WIDE], ids=["half", "float32"])
    def test_few_rows_of_a_large_layer(self, gpu_op, half, options):
        sample = dict(input=Exact(64, 4104), weight=Exact(6152, 4104), bias=Exact(6152))
        values = gpu_op.values(sample | options, half)
        for rows in (9, 33, 64):
            gpu_op.check(values | dict(input=values["input"][:rows]))

    def test_a_large_layer_whose_rows_are_broadcast(self, gpu_op):
        sample = dict(input=Exact(32, 4096), weight=Exact(1, 4096))
        given = gpu_op.on_device(gpu_op.values(sample, torch.bfloat16))
        result = gpu_op(**given | dict(weight=given["weight"].expand(8192, -1)))
        assert torch.equal(result, gpu_op(**given).expand(-1, 8192))

    @_each_half
    def test_a_gated_activation_to_float32(self, op, half):
        for rows, depth, width in [*_GATED_SIZES, (50, 72, 7184)]:
            sample = dict(input=Exact(rows, depth), weight=Exact(width, depth), **_WIDE)
            for dtype in (half, torch.float32):
                bias = dict(bias=Exact(width, dtype=dtype))
                _check_gate(op, sample | bias, half, "silu")

    @pytest.mark.parametrize("layout", LAYOUTS)
    def test_a_gated_activation_in_every_layout(self, op, layout):
        sizes = [(1, 3072, 48), (9, 3072, 48), (3, 20, 3072, 48), (3, 20, 64, 7168)]
        for *rows, depth, width in sizes:
            sample = dict(input=Exact(*rows, depth), weight=Exact(width, depth))
            sample["bias"] = Exact(width)
            for names in (["out"], ["input"], [*sample, "out"]):
                layouts = dict.fromkeys(names, layout)
                _check_gate(op, sample, torch.bfloat16, "silu", layouts)

    @pytest.mark.parametrize("options", [_WIDE, dict(activation="silu")], ids=str)
    def test_an_output_that_the_options_shape_compiles(self, options):
        importlib.import_module("infini.ops.torch")
        x = torch.randn(4, 8, dtype=torch.bfloat16)

        def doubled(x):
            return 2 * ops.linear(x, x, **options)

        compiled = torch.compile(doubled, fullgraph=True, backend="aot_eager")
        assert_same_bits(compiled(x), doubled(x))
