import math

import numpy as np
import pytest
import torch

from infini import ops
from tests.harness import Index, N, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits


def sample(*shape, rows, width, dtype=torch.int64, **others):
    return dict(
        input=Index(*shape, below=rows, dtype=dtype), weight=T(rows, width), **others
    )


class TestEmbedding(OperatorTest):
    is_exact = True

    @staticmethod
    def reference(input, weight, **for_gradients):
        return weight[input.long().view(-1)].view(*input.shape, weight.shape[1])

    samples = (
        sample(N, rows=20, width=4096),
        sample(N, rows=1000, width=7, dtype=torch.int32),
        *(sample(N, rows=30, width=width) for width in (1, 6, 100, 2304)),
        sample(
            3,
            40,
            rows=50,
            width=576,
            padding_idx=-1,
            scale_grad_by_freq=True,
            sparse=True,
        ),
        sample(rows=3, width=64),
        sample(4, rows=3, width=0),
    )
    refused = (
        Refused(
            ValueError,
            "`weight` must have rank 2",
            input=Index(2, below=3),
            weight=T(3),
        ),
        Refused(
            TypeError, "`input` must have one of the dtypes", input=T(2), weight=T(3, 4)
        ),
        Refused(
            IndexError,
            "`padding_idx` must be from -3 to 2, got 3",
            **sample(2, rows=3, width=4, padding_idx=3),
        ),
        Refused(
            TypeError,
            "with `max_norm`",
            input=Index(2, below=3),
            weight=T(3, 4, dtype=torch.int8),
            max_norm=1.0,
        ),
    )

    @pytest.mark.parametrize("norm_type", [2.0, 1.0, 3.5, 0.0, math.inf, -math.inf])
    def test_max_norm_scales_each_row_once_as_in_torch(
        self, op, float_dtype, norm_type
    ):
        values = op.values(
            sample(60, rows=40, width=100, norm_type=norm_type), float_dtype
        )
        weight = values["weight"].to(torch.float64, copy=True)
        norms = torch.linalg.vector_norm(weight, norm_type, dim=1)
        values["max_norm"] = norms.mean().item() * 0.999
        out = torch.nn.functional.embedding(**values | dict(weight=weight))
        results = op.run_guarded(values, layouts=dict(weight="packed"))
        torch.testing.assert_close(
            results, dict(out=out.to(float_dtype), weight=weight.to(float_dtype))
        )
        untouched = (weight == values["weight"]).all(1)
        assert_same_bits(results["weight"][untouched], values["weight"][untouched])

    def test_only_max_norm_needs_a_writable_weight(self, cpu_op):
        input, weight = (tensor.numpy() for tensor in cpu_op.values().values())
        weight.flags.writeable = False
        assert (ops.embedding(input, weight) == weight[input]).all()
        cpu_op.assert_refused(
            ValueError,
            "`weight` must be writable",
            dict(input=input, weight=weight, max_norm=1.0),
        )

    def test_a_table_past_32_bits(self, op):
        weight = torch.empty(2**20 + 2, 4096, dtype=torch.uint8, device=op.device)
        weight[-1], weight[1] = 7, 9
        input = torch.tensor([2**20 + 1, 1], dtype=torch.int32, device=op.device)
        assert op(input=input, weight=weight).tolist() == [[7] * 4096, [9] * 4096]

    def test_the_short_forms(self, op):
        input, weight, out = op.with_outputs(op.values()).values()
        expected = weight[input]
        for attributes in [
            (),
            (-1, False, False),
            (0, np.False_, np.False_),
            (None, None, 2.0, False, False),
        ]:
            assert ops.embedding(input, weight, *attributes, out.zero_()) is out
            assert_same_bits(out, expected)
            assert_same_bits(ops.embedding(input, weight, *attributes), expected)

    @pytest.mark.parametrize("width", [77, 2881])
    def test_many_rows_that_are_no_whole_packs(self, op, float_dtype, width):
        op.check(op.values(sample(2**21 // width, rows=50, width=width), float_dtype))
