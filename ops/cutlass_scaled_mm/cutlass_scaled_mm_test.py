import pytest
import torch

from infini import ops
from ops.kernels.gemm.gemm_testing import ROWS_FOR_EACH_HEIGHT, Exact, SumsOfProducts
from ops.kernels.grouped_gemm.experts_testing import Halving
from tests.harness import N, OperatorTest, Refused, T, native_only
from tests.harness.compare import assert_equal

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


class Small(T):
    """Integers whose sums are exact, even in the few bits that float8 is summed in."""

    def values(self, dtype, rows, generator):
        shape = [rows if size == N else size for size in self.shape]
        return torch.randint(-3, 4, shape, generator=generator).to(self.dtype)

    def inexact(self):
        return self if self.dtype == torch.int8 else T(*self.shape, dtype=self.dtype)


def _scales(*shape):
    return Halving(*shape, dtype=torch.float32)


def sample(rows, depth, columns, dtype=torch.int8, **others):
    return (
        dict(
            a=Small(rows, depth, dtype=dtype),
            b=Small(depth, columns, dtype=dtype),
            scale_a=_scales(rows, 1),
            scale_b=_scales(1, columns),
            bias=Exact(columns),
        )
        | others
    )


def blocked(rows, depth, columns, dtype=E4M3, **others):
    down, across = -(-depth // 128), -(-columns // 128)
    scales = dict(scale_a=_scales(rows, down), scale_b=_scales(down, across))
    return sample(rows, depth, columns, dtype, **scales | others)


def _has_block_scales(a, b, scale_a, scale_b):
    is_a_line = scale_b.numel() in (1, b.shape[1])
    return not is_a_line or (scale_a.dim() >= min(a.dim(), 2) and scale_a.shape[-1] > 1)


def _refused(error, message, **change):
    return Refused(error, message, **sample(N, 16, 4, **change))


def _assert_rounds_once(op, a, b):
    one, expected = torch.ones(()), (a.double() @ b.double()).float()
    a, b = a.to(torch.int8), b.to(torch.int8)
    values = dict(a=a, b=b, scale_a=one, scale_b=one, out_dtype=torch.float32)
    for layout in ["contiguous", "transposed"]:
        (result,) = op.run_guarded(values, layouts=dict(b=layout)).values()
        assert_equal(result, expected)


class TestCutlassScaledMm(SumsOfProducts, OperatorTest):
    uses_amx = True
    samples = (
        sample(N, 192, 80),
        sample(N, 256, 48, E4M3),
        sample(N, 77, 37, scale_a=_scales(), scale_b=_scales(37), bias=Exact(1, 37)),
        sample(70, 160, 32, E4M3, scale_a=_scales(1), scale_b=_scales(1, 1)),
        sample(40, 32, 16, E4M3, scale_b=_scales(), bias=None, out_dtype=torch.float16),
        sample(N, 48, 16, E5M2, b=Small(48, 16, dtype=E4M3), scale_a=_scales(N)),
        sample(N, 1, 2, E5M2),
        sample(20, 0, 5),
        sample(32, 48, 32, scale_b=_scales(32, 1)),
        sample(32, 48, 32, E4M3, scale_a=_scales(), scale_b=_scales(32, 1)),
        sample(
            0, 32, 16, E4M3, a=Small(3, 7, 32, dtype=E4M3), scale_a=_scales(3, 7, 1)
        ),
        sample(21, 32, 16, a=Small(3, 7, 32, dtype=torch.int8)),
        sample(0, 32, 16, a=Small(2, 3, 4, 32, dtype=torch.int8), scale_a=_scales(24)),
        sample(1, 32, 16, a=Small(32, dtype=torch.int8)),
        blocked(N, 272, 136),
        blocked(N, 256, 2),
        blocked(3, 16, 130, E5M2),
        blocked(1, 256, 2, a=Small(256, dtype=E4M3), scale_a=_scales(2)),
        blocked(6, 256, 16, a=Small(2, 3, 256, dtype=E4M3)),
        blocked(6, 256, 16, a=Small(2, 3, 256, dtype=E4M3), scale_a=_scales(2, 3, 2)),
    )
    long_sums = (
        sample(N, 2304, 48),
        sample(N, 2304, 48, E4M3),
    )
    refused = (
        _refused(
            ValueError, "`b` must have shape (16, 4)", b=Small(8, 4, dtype=torch.int8)
        ),
        _refused(TypeError, "`b` must have dtype int8", b=Small(16, 4, dtype=E4M3)),
        _refused(
            ValueError, "have shape (5, 1) or (5,), got (1, 5)", scale_a=_scales(1, 5)
        ),
        _refused(
            ValueError,
            "shape (1, 4), (4, 1) or (4,), got (2, 4)",
            scale_b=_scales(2, 4),
        ),
        _refused(
            ValueError,
            "(2, 3, 1), (6, 1) or (6,), got (3, 1)",
            a=Small(2, 3, 16, dtype=torch.int8),
            scale_a=_scales(3, 1),
        ),
        Refused(
            ValueError,
            "(4, 1) or (4,), got (1, 4)",
            **sample(4, 16, 4, scale_a=_scales(1, 4)),
        ),
        Refused(
            TypeError, "block scales need float8", **blocked(N, 256, 4, torch.int8)
        ),
        Refused(
            ValueError,
            "with block scales, `scale_a` must have shape (5, 2), got (5, 1)",
            **blocked(N, 256, 4, scale_a=_scales(N, 1)),
        ),
        Refused(
            ValueError,
            "got (3, 2); block scales have shape (2, 3)",
            **blocked(N, 256, 384, scale_b=_scales(3, 2)),
        ),
        _refused(ValueError, "`bias` must have shape (1, 4)", bias=T(1)),
        _refused(TypeError, "`bias` must have dtype float16", out_dtype=torch.float16),
        _refused(TypeError, "`out_dtype` must be one of", out_dtype=torch.int32),
        _refused(TypeError, "`out_dtype` is missing", bias=None),
    )

    @staticmethod
    def reference(a, b, scale_a, scale_b, bias=None, out_dtype=None):
        a, b = a.to(scale_a.dtype), b.to(scale_a.dtype)
        if _has_block_scales(a, b, scale_a, scale_b):
            scale_a = scale_a.reshape(*a.shape[:-1], len(scale_b))
            scale_b = scale_b.repeat_interleave(128, 1)[:, : b.shape[1]]
            blocks = zip(a.split(128, -1), b.split(128), strict=True)
            out = sum(
                x @ w * scale_a[..., i, None] * scale_b[i]
                for i, (x, w) in enumerate(blocks)
            )
        else:
            rows = a.shape[:-1] if scale_a.numel() != 1 else ()
            out = a @ b * scale_a.reshape(*rows, 1) * scale_b.flatten()
        return out if bias is None else out + bias.flatten()

    @staticmethod
    def magnitude(a, b, scale_a, scale_b, bias=None, out_dtype=None):
        bias = None if bias is None else bias.abs()
        return TestCutlassScaledMm.reference(a.abs(), b.abs(), scale_a, scale_b, bias)

    @staticmethod
    def depth(values):
        return len(values["b"])

    @pytest.mark.parametrize("rows", [1, 16, 75])
    def test_weights_in_columns_as_tensor_cores_need(self, op, float_dtype, rows):
        for each in self.samples:
            values = op.values(each, float_dtype, rows)
            op.check(values, op.run_guarded(values, layouts=dict(b="transposed")))

    @pytest.mark.parametrize("rows", [1, 9, 32, 33, 64, 300])
    def test_all_of_int8_around_every_tile(self, op, float_dtype, rows):
        for depth, columns in [(4112, 70), (144, 401), (2064, 264)]:
            inexact = dict(
                a=T(rows, depth, dtype=torch.int8),
                b=T(depth, columns, dtype=torch.int8),
                scale_a=T(rows, 1, dtype=torch.float32, between=(0.001, 0.01)),
            )
            values = op.values(sample(rows, depth, columns, **inexact), float_dtype)
            op.check(values, op.run_guarded(values, layouts=dict(b="transposed")))

    @pytest.mark.parametrize("rows", [1, 17, 40, 129, 600])
    @pytest.mark.parametrize("make", [sample, blocked])
    def test_float8_around_every_tile(self, op, float_dtype, make, rows):
        """Hopper's kernel and cuBLASLt take only whole packs of columns."""
        for depth, columns in [(2064, 264), (144, 392), (1040, 133)]:
            values = op.values(make(rows, depth, columns, E4M3), float_dtype)
            op.check(values, op.run_guarded(values, layouts=dict(b="transposed")))

    @pytest.mark.parametrize(("depth", "columns"), [(144, 16400), (8208, 2056)])
    def test_int8_in_tiles_of_each_height(self, gpu_op, depth, columns):
        """The long sums are split along K."""
        given = sample(max(ROWS_FOR_EACH_HEIGHT), depth, columns, bias=None)
        values = gpu_op.on_device(gpu_op.values(given, torch.bfloat16))
        a, b, scale_a, scale_b = (values[x] for x in ("a", "b", "scale_a", "scale_b"))
        exact = (a.double() @ b.double() * scale_a * scale_b).bfloat16()
        values |= dict(b=b.T.contiguous().T, out_dtype=torch.bfloat16)
        for rows in ROWS_FOR_EACH_HEIGHT:
            first = dict(a=a[:rows], scale_a=scale_a[:rows])
            assert torch.equal(gpu_op(**values | first), exact[:rows])

    def test_block_scales_in_columns_as_vllm_has_them(self, op):
        values = op.values(blocked(70, 384, 136, bias=None, out_dtype=torch.float32))
        layouts = dict(b="transposed", scale_a="transposed", scale_b="transposed")
        op.check(values, op.run_guarded(values, layouts=layouts))

    def test_int8_sums_past_32_bits(self, op):
        values = op.values(sample(1, 2**17 + 16, 1, bias=None, out_dtype=torch.float32))
        values["a"][:] = values["b"][:] = -128
        op.check(values)

    def test_long_sums_of_odd_int8_are_exact_on_the_cpu(self, cpu_op):
        a, one = torch.full([16, 2048], 127, dtype=torch.int8), torch.ones(())
        a[:, ::32] = 126  # Any 32 neighbours then have an odd sum.
        values = dict(a=a, b=a.T, scale_a=one, scale_b=one, out_dtype=torch.float32)
        assert_equal(cpu_op.run(values), (a.long() @ a.T.long()).float())

    @pytest.mark.parametrize("rows", [1, 4, 5, 8, 9, 33, 131])
    @native_only
    def test_int8_sums_round_once_on_the_cpu(self, cpu_op, rows):
        generator = torch.Generator().manual_seed(rows)
        for depth, columns in [(3, 5), (67, 401), (2052, 33), (4099, 98)]:
            for low, high in [(-128, 128), (-128, -120), (120, 128)]:
                a = torch.randint(low, high, [rows, depth], generator=generator)
                b = torch.randint(low, high, [depth, columns], generator=generator)
                _assert_rounds_once(cpu_op, a, b)

    @native_only
    def test_parts_of_a_sum_of_int8_cancel_exactly(self, op):
        if op.device != "cpu" and not (
            op.implementation == 0 and ops._C._has_nvidia_overrides
        ):
            pytest.skip("the SIMT kernel sums in float32")
        a, one = torch.full([16, 2**14], 127, dtype=torch.int8), torch.ones(())
        b = a.clone()
        b[:, 2**13 :], b[:, 0] = -127, 126
        values = dict(a=a, b=b.T, scale_a=one, scale_b=one, out_dtype=torch.float32)
        (result,) = op.run_guarded(values, layouts=dict(b="transposed")).values()
        assert (result == -127).all()

    @pytest.mark.parametrize("rows", [3, 9])
    @pytest.mark.parametrize("depth", [2**16, 2**18 + 5])
    @native_only
    def test_long_sums_of_extreme_int8_are_exact_on_the_cpu(self, cpu_op, rows, depth):
        lines = torch.tensor([[-128], [127], [127]]).repeat(1, depth)
        lines[2, depth // 2 :] = -127  # Its large partial sums cancel.
        lines[2, 0] = 126
        _assert_rounds_once(cpu_op, lines.repeat(rows // 3, 1), lines.T)

    @pytest.mark.parametrize("code_dtype", [E4M3, E5M2], ids=str)
    def test_every_float8_code(self, op, code_dtype):
        codes = torch.arange(256, dtype=torch.uint8).view(code_dtype)
        a = torch.zeros(256, 16, dtype=code_dtype)
        a[:, 3] = codes
        one = torch.ones(())
        for columns in (16, 3):
            b = torch.ones(columns, 16).to(E4M3).T
            values = dict(a=a, b=b, scale_a=one, scale_b=one, out_dtype=torch.float32)
            assert_equal(op.run(values)[:, 0] + 0, codes.float() + 0)

    def test_takes_vllms_own_order(self, cpu_op):
        a, b, scale_a, scale_b, bias = (values := cpu_op.values()).values()
        out = ops.cutlass_scaled_mm(a, b, scale_a, scale_b, torch.float32, bias)
        assert torch.equal(out, cpu_op.run(values))
