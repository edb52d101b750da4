import itertools

import numpy as np
import pytest
import torch

from tests.harness import N, OperatorTest, Refused, T

MIXED = [
    torch.bool,
    torch.uint8,
    torch.int32,
    torch.float16,
    torch.bfloat16,
    torch.float64,
]


class TestCat(OperatorTest):
    is_exact = True

    @staticmethod
    def reference(tensors, dim=0):
        dtypes = {tensor.dtype for tensor in tensors}
        if len(dtypes) > 1 and not any(dtype.is_floating_point for dtype in dtypes):
            # torch refuses to mix the wide unsigned dtypes.
            common = np.result_type(*(tensor.numpy() for tensor in tensors))
            tensors = [tensor.to(getattr(torch, common.name)) for tensor in tensors]
        return torch.cat(tensors, dim)

    samples = (
        dict(tensors=[T(N, 2048), T(N, 1024), T(N, 1024)], dim=-1),
        dict(tensors=[T(N, 3), T(N, 0), T(N, 10)], dim=1),
        dict(tensors=[T(N, 8), T(N, 4)], dim=1),
        dict(tensors=[T(2, 16, 192), T(3, 16, 192)]),
        dict(tensors=[T(N, 16, 128), T(N, 16, 64)], dim=2),
        dict(tensors=[T(2, 4, 37, 64), T(2, 4, 1, 64)], dim=-2),
        dict(tensors=[T(3, 16 * (i % 3) + i // 17) for i in range(19)], dim=1),
        dict(tensors=[T(0), T(2, 5), T(0)], dim=1),
        dict(tensors=[T(0), T(0)]),
        dict(tensors=[T(7)]),
    )
    refused = (
        Refused(ValueError, "`tensors` must hold a tensor", tensors=[]),
        Refused(ValueError, "`tensors` must have rank 1 or more", tensors=[T(), T()]),
        Refused(
            IndexError, "`dim` must be from -2 to 1, got 2", tensors=[T(2, 3)], dim=2
        ),
        Refused(
            ValueError,
            "`tensors[1]` must have shape (2, 3) but for dimension 0, got (2, 4)",
            tensors=[T(2, 3), T(2, 4)],
        ),
        Refused(ValueError, "`tensors[1]` must have shape", tensors=[T(2, 3), T(3)]),
        Refused(
            TypeError, "common dtype", tensors=[T(2), T(2, dtype=torch.float8_e5m2)]
        ),
    )

    def test_mixed_dtypes_promote_as_in_torch(self, op):
        for a, b in itertools.product(MIXED, MIXED):
            op.check(op.values(dict(tensors=[T(3, 16, dtype=a), T(2, 16, dtype=b)])))

    def test_hundreds_of_tensors(self, op):
        values = op.values(dict(tensors=[T(i % 4, 32) for i in range(300)]))
        op.check(values, op.run_guarded(values))

    @pytest.mark.parametrize("rows", [3, 9001])
    def test_parts_of_odd_widths(self, op, dtype, rows):
        parts = [T(rows, width) for width in (77, 2, 8, 5, 3, 40, 9, 6, 11, 13)]
        values = op.values(dict(tensors=parts, dim=1), dtype)
        layouts = {"tensors[1]": "rows_reversed", "tensors[5]": "packed_oddly"}
        op.check(values, op.run_guarded(values, layouts=layouts))
