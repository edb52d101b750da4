import pytest
import torch

from tests.harness import POINTWISE, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits
from tests.harness.dlpack import Foreign
from tests.harness.layouts import bits


class TestCopy(OperatorTest):
    is_exact = True

    @staticmethod
    def reference(src, non_blocking=False):
        return src

    samples = (
        *(dict(src=sample["input"]) for sample in POINTWISE),
        dict(src=T(48, 48), non_blocking=True),
    )
    refused = (
        Refused(
            ValueError,
            "must broadcast to `out`, got shapes (2, 3) and (3,)",
            src=T(2, 3),
            out=T(3),
        ),
        Refused(ValueError, "must broadcast to `out`", src=T(2, 3), out=T(1, 3)),
    )

    def test_refuses_a_wrong_output(self, op):
        """Any dtype is right, and any shape that `src` broadcasts to."""
        arguments = op.with_outputs(op.values())
        op.assert_refused(
            ValueError, "must broadcast", arguments | dict(out=arguments["out"][1:])
        )

    def test_broadcasts_and_converts(self, op, dtype):
        for shape in [(5, 1, 48), (7, 1), (48,), ()]:
            for to in (dtype, torch.float32):
                src = op.values(dict(src=T(*shape)), dtype)["src"]
                expected = torch.empty(5, 7, 48, dtype=to).copy_(src)
                assert_same_bits(
                    op.run_guarded(dict(src=src), dict(out=expected))["out"], expected
                )

    @pytest.mark.parametrize("shape", [(531, 277), (3, 300), (300, 3), (256, 128)])
    def test_transposes_across_the_edges_of_tiles(self, op, dtype, shape):
        rows, columns = shape
        src = op.values(dict(src=T(rows, columns)), dtype)["src"]
        for to in (dtype, torch.float32):
            for layout in ("contiguous", "reversed", "every_other"):
                results = op.run_guarded(
                    dict(src=src),
                    dict(out=src.to(to)),
                    dict(src="transposed", out=layout),
                )
                assert_same_bits(results["out"], src.to(to))

        upside_down = Foreign(
            src.mT.contiguous().mT.to(op.device),
            strides=[-1, rows],
            byte_offset=(rows - 1) * src.itemsize,
        )
        out = torch.empty_like(src, device=op.device)
        op(src=upside_down, out=out)
        assert torch.equal(bits(out.cpu()), bits(src).flip(0))

    def test_nan_keeps_its_bits(self, op, float_dtype):
        patterns = op.values(dict(src=T(64, 512, dtype=torch.int64)))["src"].view(
            float_dtype
        )
        for layout in ("contiguous", "transposed", "every_other"):
            assert_same_bits(
                op.run_guarded(dict(src=patterns), layouts=dict(src=layout))["out"],
                patterns,
            )
