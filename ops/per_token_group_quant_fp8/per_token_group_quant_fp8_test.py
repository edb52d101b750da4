import pytest
import torch

from tests.harness import N, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits

_ROW_MAJOR = T(N, 2, dtype=torch.float32)


def _refused(error, message, **arguments):
    return Refused(error, message, **dict(x=T(N, 8), group_size=4) | arguments)


class TestPerTokenGroupQuantFp8(OperatorTest):
    is_exact = True
    samples = (
        dict(x=T(N, 1024), group_size=128),
        dict(x=T(N, 7168), group_size=128, use_ue8m0=True),
        dict(x=T(N, 3, 192), group_size=64, eps=7.3, dtype=torch.float8_e4m3fn),
        dict(x=T(N, 96), group_size=32, use_ue8m0=True),
        dict(x=T(N, 15), group_size=5),
        dict(x=T(N, 154), group_size=77),
        dict(x=T(N, 3), group_size=1),
        dict(x=T(2, 2054), group_size=1027),
        dict(x=T(4096), group_size=4096),
        dict(x=T(N, 0), group_size=128),
    )
    refused = (
        _refused(ValueError, "`x` must have rank 1 or more", x=T()),
        _refused(ValueError, "`group_size` must be", group_size=0),
        _refused(ValueError, "must divide the last size of `x`, 8", group_size=3),
        _refused(ValueError, "`eps` must be a positive", eps=0.0),
        _refused(ValueError, "`eps` must be a positive", eps=float("nan")),
        _refused(TypeError, "`dtype` must be float8_e4m3fn", dtype=torch.float8_e5m2),
        _refused(ValueError, "needs `column_major_scales`", tma_aligned_scales=True),
        _refused(ValueError, "must have rank 2", x=T(8), column_major_scales=True),
        _refused(
            ValueError,
            "needs an `out_s` whose strides end in (1, 8)",
            column_major_scales=True,
            tma_aligned_scales=True,
        ),
        _refused(
            ValueError,
            "`out_s` must have strides that end in (1, 5)",
            column_major_scales=True,
            out_s=_ROW_MAJOR,
        ),
    )

    @staticmethod
    def reference(x, group_size, eps=1e-10, dtype=None, use_ue8m0=False):
        groups = x.float().unflatten(-1, (x.shape[-1] // group_size, group_size))
        scale = groups.abs().amax(-1, keepdim=True).clamp(min=eps) / 448
        if use_ue8m0:
            scale = scale.double().clamp(min=1e-10).log2().ceil().exp2().float()
        quantized = (groups / scale).clamp(-448, 448).to(torch.float8_e4m3fn)
        return quantized.flatten(-2), scale.squeeze(-1)

    def test_ue8m0_rounds_up_all_but_a_power_of_two(self, op):
        powers = 448 * 2.0 ** torch.arange(-40, 119)
        neighbours = [powers.nextafter(powers * factor) for factor in (0, 1, 2)]
        x = torch.cat([*neighbours, torch.tensor([0, torch.inf, torch.nan])])
        op.check(dict(x=x, group_size=1, use_ue8m0=True))

    @pytest.mark.parametrize("shape", [(1,), (5,), (8,), (3, 5)], ids=str)
    @pytest.mark.parametrize("is_aligned", [False, True])
    def test_column_major_scales(self, op, float_dtype, shape, is_aligned):
        values = op.values(dict(x=T(*shape, 384), group_size=128), float_dtype)
        *batch, rows = shape
        padding = -rows % 4 if is_aligned else 0
        memory = torch.zeros(*batch, 3, rows + padding, device=op.device).mT
        layout = dict(column_major_scales=True, tma_aligned_scales=is_aligned)
        results = op.invoke(
            op.on_device(values) | layout | dict(out_s=memory[..., :rows, :])
        )
        assert_same_bits(results, op.results(values))
        assert not memory[..., rows:, :].any()
