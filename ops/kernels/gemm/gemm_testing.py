"""What the tests of the matrix products share."""

import functools

import pytest
import torch
import torch.nn.functional as F

from infini import ops
from tests.harness import T, native_only
from tests.harness.compare import assert_rounds_from

GATES = dict(
    silu=F.silu, gelu=F.gelu, gelu_tanh=functools.partial(F.gelu, approximate="tanh")
)


def gated(results, activation):
    """Applies a layer's `activation`, which may be None."""
    if activation is None:
        return results
    gate, up = results.chunk(2, -1)
    return GATES[activation](gate) * up


class _Spread(T):
    """Of many sizes, so that no sum of even a half type is exact."""

    def values(self, dtype, rows, generator):
        return super().values(dtype, rows, generator) ** 5


class Exact(T):
    """Odd multiples of 1/4. Any order of summing their products gives the same bits."""

    def values(self, dtype, rows, generator):
        return (
            super().values(torch.float32, rows, generator).floor().clamp(-4, 3) / 2
            + 0.25
        ).to(self.dtype or dtype)

    def inexact(self):
        return _Spread(*self.shape, dtype=self.dtype, between=(-1, 1))


# With many columns, Hopper's persistent GEMM takes these in tiles of each height.
ROWS_FOR_EACH_HEIGHT = [*range(41, 257, 16), *range(330, 1500, 90)]

# Rows, depth and columns on both sides of each kernel's tiles and blocks.
_SIZES = [
    *((rows, 131, 70) for rows in (1, 2, 3, 4, 5, 8, 9, 17, 33, 50, 65)),
    (1, 1, 1),
    (70, 1, 3),
    (2, 4099, 37),
    (3, 300, 4200),
    (16, 2200, 100),
    (300, 1100, 270),
    (20, 40, 2100),
    (1100, 24, 20),
    *((rows, 4360, 1099) for rows in (1, 7, 9, 16)),
    (1, 520, 33),
    (1, 3072, 1),
    (35, 1032, 3),
    (1, 7168, 136),
    (33, 72, 24584),
    (7, 1032, 6147),
    (16, 1032, 1099),
]


def _uses_blas(op):
    return op.device != "cpu" and op.implementation == 0


class SumsOfProducts:
    """Comes before `OperatorTest` among the bases of a record, and checks its result.

    The record may have `depth(values)`, the terms of each sum, where its reference does
    not count them when all its floats are 1.
    """

    largest = 2.0**50  # Far beyond it, the order of summing decides what overflows.
    depth = None

    @classmethod
    def check(cls, op, values, results, float_dtype):
        (result,) = results.values()
        assert result.dtype == (values.get("out_dtype") or values[op.data[0]].dtype)

        def exact(function):
            """Returns the reference's result for `function` of each float's size."""

            def changed(value):
                if torch.is_tensor(value) and value.is_floating_point():
                    return function(value.double().abs())
                return function(abs(value)) if type(value) is float else value

            sizes = {name: changed(value) for name, value in values.items()}
            return op.exact(sizes, function=cls.magnitude)[0]

        # The rounding errors of n additions come to sqrt(n) epsilons of the terms' sizes.
        terms = torch.tensor(cls.depth(values)) if cls.depth else exact(lambda x: x**0)
        magnitude = exact(lambda size: size) * (terms.sqrt() / 8).clamp(min=1)
        magnitude += torch.finfo(torch.float64).tiny
        if result.dtype == torch.bfloat16 and op.device == "cpu":
            # The processor's bfloat16 dot product takes subnormal numbers for zero.
            info = torch.finfo(torch.float32)
            magnitude += exact(lambda size: size + 1) * info.tiny / info.eps
        assert_rounds_from(result, op.exact(values)[0], magnitude)


class GemmTests(SumsOfProducts):
    """For a record that also has `factors(a, b)`, the arguments that compute `a @ b`."""

    is_fused_in_torch = True

    @native_only
    def test_sizes_around_every_tile_in_each_orientation(self, op, float_dtype):
        for rows, depth, columns in _SIZES:
            sample = self.factors(T(rows, depth), T(depth, columns))
            values = op.values(sample, float_dtype)
            first, second = op.data[:2]
            for names in [[], [first], [second], [first, second, *op.outputs]]:
                layouts = dict.fromkeys(names, "transposed")
                op.check(values, op.run_guarded(values, layouts=layouts))

    @pytest.mark.parametrize("rows", [1, 9])
    @pytest.mark.parametrize("layout", ["contiguous", "transposed"])
    @native_only
    def test_late_terms_of_a_long_sum_count(self, op, rows, layout):
        if _uses_blas(op):
            pytest.skip("the vendor's library chooses the order of summing")
        values = op.values(self.factors(T(rows, 2**14), T(2**14, 9)))
        first, second = op.data[:2]
        values[first].fill_(1)[:, 0] = 2**24  # To which float32 cannot add a 1.
        values[second].fill_(1)
        (result,) = op.run_guarded(values, layouts={second: layout}).values()
        assert (result - 2**24).min() >= 2**13

    @native_only
    def test_threads_change_no_bit_of_inexact_sums(self, cpu_op, float_dtype):
        before = ops.get_num_threads()
        try:
            for rows in (3, 300):
                sample = self.factors(T(rows, 700), T(700, 900))
                values = cpu_op.values(sample, float_dtype)
                results = []
                for count in (1, 2, 7):
                    ops.set_num_threads(count)
                    results.append(cpu_op.run(values))
                assert all(torch.equal(result, results[0]) for result in results)
        finally:
            ops.set_num_threads(before)

    @native_only
    def test_tf32_only_where_the_config_allows_it(self, op):
        values = op.on_device(op.values(self.factors(T(256, 256), T(256, 256))))
        (exact,) = op.exact(values)

        def error(config):
            return (op(**values, config=config) - exact).abs().max() / exact.std()

        assert error(ops.MatmulConfig()) < 1e-5
        allowed = error(ops.MatmulConfig(allow_tf32=True))
        has_tf32 = _uses_blas(op) and ops._C._has_nvidia_overrides
        assert 1e-5 < allowed < 1e-2 if has_tf32 else allowed < 1e-5
        assert error(None) < 1e-5
