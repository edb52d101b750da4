import torch

from tests.harness import POINTWISE, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits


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

    def test_nan_keeps_its_bits(self, op, float_dtype):
        patterns = op.values(dict(src=T(64, 512, dtype=torch.int64)))["src"].view(
            float_dtype
        )
        for layout in ("contiguous", "transposed", "every_other"):
            assert_same_bits(
                op.run_guarded(dict(src=patterns), layouts=dict(src=layout))["out"],
                patterns,
            )
