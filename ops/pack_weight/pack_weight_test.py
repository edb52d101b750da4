import numpy as np
import pytest
import torch

from infini import ops
from ops.kernels.packed_weight import formats_testing as formats
from ops.kernels.packed_weight.formats_testing import Groups, Scales
from ops.kernels.packed_weight.layouts_testing import F8, I8, U8, unpacked
from tests.harness import N, OperatorTest, Refused, T
from tests.harness.compare import assert_same_bits

_GPTQ = formats.gptq(16, 64, 32)
_WORDS = dict(dtype=torch.int32)


def _without(sample, *names):
    return {name: value for name, value in sample.items() if name not in names}


def _refused(message, sample, error=ValueError, **change):
    return Refused(error, message, **sample | change)


class TestPackWeight(OperatorTest):
    samples = (
        formats.awq(32, 256, stack=[N]),
        formats.gptq(24, 128, 32, stack=[N], reordered=True),
        formats.awq(8, 32, 32, bits=8, stack=[N]),
        formats.awq(8, 40, 20),
        formats.gptq(16, 256, 256, bits=8),
        formats.gptq(16, 320, 128, reordered=True) | dict(format="gptq_v2"),
        formats.gptq(8, 48, 16, reordered=True),
        _without(formats.gptq(16, 64, 64, bits=8), "qzeros") | dict(bits=8),
        formats.compressed_tensors(19, 192, 64),
        formats.compressed_tensors(32, 128, bits=8, has_zeros=False),
        formats.compressed_tensors(5, 13, 13),
        formats.compressed_tensors(16, 64, 32)
        | dict(
            weight_zero_point=T(16, 2, dtype=I8, between=(-8, 8)),
            weight_g_idx=Groups(64, size=32),
        ),
        dict(
            format="compressed-tensors",
            weight=T(16, 96, dtype=I8),
            weight_scale=Scales(16, 1),
        ),
        dict(
            format="compressed-tensors",
            weight=T(16, 32, dtype=I8),
            weight_scale=Scales(1),
            weight_zero_point=T(1, dtype=I8),
            input_zero_point=T(1, dtype=I8),
        ),
        formats.fp8(144, 256),
        formats.fp8(130, 160, stack=[2]),
        formats.fp8(16, 128, scales=[]) | dict(input_scale=Scales()),
        formats.fp8(48, 64, scales=[48, 1]),
        formats.fp8(3, 7, scales=[3], stack=[3]),
        formats.mxfp4(32, 96, stack=[2]),
        dict(
            format="mxfp4",
            weight_packed=T(16, 32, dtype=U8),
            weight_scale=T(16, 2, dtype=U8),
        ),
        formats.nvfp4(16, 128, stack=[3]),
        formats.nvfp4(16, 48),
        dict(
            format="nvfp4",
            weight_packed=T(16, 32, dtype=U8),
            weight_scale=T(16, 4, dtype=F8),
            weight_global_scale=Scales(1),
        ),
        *(formats.gguf(format, 17, 512) for format in formats.GGUF_BLOCKS),
        formats.gguf("q4_0", 0, 32),
        formats.gguf("q4_k", 16, 0),
    )
    refused = (
        _refused("groups of 120 and of 128 both fit", formats.gptq(8, 960)),
        _refused("`format` must be", _GPTQ, format="exl2"),
        _refused("format 'gptq' needs `scales`", _without(_GPTQ, "scales")),
        _refused("has no `blocks` beside `qweight`", _GPTQ, blocks=T(2, dtype=U8)),
        _refused("`qweight` must have rank 2", _GPTQ, qweight=T(8, **_WORDS)),
        _refused("`scales` must have shape (2, 16)", _GPTQ, scales=T(2, 15)),
        _refused("`qzeros` must have shape (2, 2)", _GPTQ, qzeros=T(3, 2, **_WORDS)),
        _refused(
            "`qzeros` must hold 16 values of 4 or 8 bits", formats.gptq(16, 64, bits=2)
        ),
        _refused("`qzeros` must hold 16 values of 8 bits", _GPTQ, bits=8),
        _refused("`bits` must be 4 or 8, got 3", _GPTQ, bits=3),
        _refused("`bits` must be 8", formats.fp8(2, 2), bits=4),
        _refused("`scales` must have a scale for each group", _GPTQ, scales=T(3, 16)),
        _refused("by `group_size`", _GPTQ, group_size=128),
        _refused("`group_size` must be 16", formats.nvfp4(2, 64), group_size=32),
        _refused("`qweight` must hold 60 values", _GPTQ, g_idx=T(60, **_WORDS), bits=8),
        _refused("`qweight` must hold 16 values", formats.awq(16, 64, 32, bits=2)),
        _refused(
            "`weight_packed` must hold 64 values",
            formats.compressed_tensors(8, 64, 32, bits=3),
        ),
        _refused(
            "`weight_shape` must be (8, 64)",
            formats.compressed_tensors(8, 64, 32),
            weight_shape=(9, 64),
        ),
        _refused(
            "`weight_scale` must have shape (2, 2)",
            formats.fp8(256, 256, scales=[4, 4]),
        ),
        _refused(
            "`scales` must have one of the dtypes uint8",
            formats.mxfp4(2, 32),
            TypeError,
            scales=T(2, 1),
        ),
        _refused(
            "whole blocks of 144 bytes", formats.gguf("q6_k", 2, 256), format="q4_k"
        ),
    )
    any_rank = False
    is_exact = True
    opaque = ("out",)
    reference = staticmethod(formats.weights_of)

    @staticmethod
    def has_separate_rows(op, sample):
        return any(isinstance(spec, T) and spec.batched for spec in sample.values())

    @classmethod
    def check(cls, op, values, results, float_dtype):
        (expected,) = op.exact(values)
        torch.testing.assert_close(
            unpacked(results["out"]), expected, rtol=0, atol=0, equal_nan=True
        )

    @pytest.mark.parametrize("shape_of", [torch.tensor, np.array, list])
    def test_the_shape_may_be_a_tensor(self, op, shape_of):
        values = op.values(formats.compressed_tensors(16, 64, 32, bits=8))
        given = op.on_device(values | dict(weight_shape=shape_of([16, 64])))
        assert_same_bits(op(**given), op.run(values))

    def test_a_shorter_last_group_where_equal_ones_would_fit(self, op):
        values = op.values(formats.gptq(16, 960))
        ordered = values | dict(g_idx=torch.arange(960) // 128)
        for given in [values | dict(group_size=128), ordered]:
            packed = op.run(given)
            assert torch.equal(unpacked(packed), formats.weights_of(**ordered))
            assert packed.nbytes < 48 * 960

    def test_an_empty_g_idx_is_none(self, op):
        values = op.values(_GPTQ)
        assert_same_bits(
            op.run(values | dict(g_idx=torch.empty(0).int())), op.run(values)
        )

    def test_compressed_tensors_has_the_float_formats(self, op):
        for sample in op.samples:
            values = op.values(sample)
            is_packed_fp4 = (
                sample["format"].endswith("fp4") and "weight_packed" in sample
            )
            if sample["format"] == "fp8" or is_packed_fp4:
                assert_same_bits(
                    op.run(values | dict(format="compressed-tensors")), op.run(values)
                )

    def test_a_stack_is_its_matrices_stacked(self, op):
        values = op.on_device(op.values(op.samples[1]))
        format = values.pop("format")
        matrices = [
            ops.pack_weight(format, **{k: v[i] for k, v in values.items()})
            for i in range(5)
        ]
        assert_same_bits(torch.stack(matrices), ops.pack_weight(format, **values))

    @pytest.mark.parametrize(
        ("group", "error", "message"),
        [
            (2, IndexError, "`g_idx` must hold indexes"),
            (-1, IndexError, "`g_idx` must hold indexes"),
            (1, ValueError, "`g_idx` must give each group 32 columns, got one with 31"),
        ],
    )
    def test_columns_in_wrong_groups(self, op, group, error, message):
        values = op.values(_GPTQ) | dict(g_idx=torch.arange(64) // 32)
        values["g_idx"][5] = group
        if op.device == "cpu":
            return op.assert_refused(error, message, values)
        assert unpacked(op.run_guarded(values)["out"]).isnan().any(1).all()

    def test_refuses_an_output_with_gaps(self, op):
        arguments = op.with_outputs(op.values())
        out = arguments["out"].mT.contiguous().mT
        op.assert_refused(ValueError, "contiguous", arguments | dict(out=out))
