import pytest
import torch

from ops.kernels.packed_weight.layouts_testing import LAYOUTS, U8, Packed, unpacked
from tests.harness import N, OperatorTest, Refused, T


class TestDequantize(OperatorTest):
    samples = (
        dict(weight=Packed("int4", N, 32, 256), dtype=torch.bfloat16),
        dict(weight=Packed("int8_32", N, 3, 32), dtype=torch.float16),
        *(dict(weight=Packed(layout, 48, 768)) for layout in LAYOUTS),
        dict(weight=Packed("int4", 16, 256, reordered=True), dtype=torch.bfloat16),
        dict(weight=Packed("plain", 2, 35, 45)),
        dict(weight=Packed("q4_k", 16, 0)),
    )
    refused = (
        Refused(ValueError, "`weight` must have rank 4", weight=T(8, 64, dtype=U8)),
        Refused(
            ValueError, "must come from pack_weight", weight=T(2, 2, 16, 64, dtype=U8)
        ),
        Refused(
            ValueError, "must come from pack_weight", weight=T(2, 2, 1, 69, dtype=U8)
        ),
        Refused(
            TypeError,
            "`dtype` must be one of",
            weight=Packed("q4_0", 16, 32),
            dtype=torch.int8,
        ),
    )
    any_rank = False
    is_exact = True
    opaque = ("weight",)

    @staticmethod
    def reference(weight, dtype=None):
        return unpacked(weight).to(dtype or torch.float32)

    @pytest.mark.parametrize("layout", LAYOUTS)
    def test_factors_of_any_bits(self, op, float_dtype, layout):
        weight = T(*Packed(layout, 64, 1024).shape, dtype=U8)
        op.check(op.values(dict(weight=weight, dtype=float_dtype)))

    def test_disjoint_slices_of_one_buffer(self, op):
        arguments = op.with_outputs(op.values())
        rows = [arguments[name].view(U8).view(5, -1) for name in ("weight", "out")]
        weight, out = torch.cat(rows, 1).split([row.shape[1] for row in rows], 1)
        weight, out = weight.view_as(arguments["weight"]), out.view(torch.bfloat16)
        op(weight=weight, out=out.view_as(arguments["out"]))
        assert torch.equal(out, op(**arguments).view(5, -1))

    def test_the_output_shows_the_dtype(self, op, float_dtype):
        weight = op.on_device(op.values())["weight"]
        out = torch.empty(5, 32, 256, dtype=float_dtype, device=op.device)
        assert torch.equal(
            op(weight=weight, out=out), op(weight=weight, dtype=float_dtype)
        )

    def test_refuses_a_matrix_with_gaps(self, op):
        weight = op.on_device(op.values())["weight"]
        op.assert_refused(ValueError, "contiguous", dict(weight=weight[:, :, 1:]))
