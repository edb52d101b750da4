"""What the tests of batched LoRA share."""

import math

import pytest
import torch

from ops.kernels.gemm.gemm_testing import Exact, SumsOfProducts
from tests.harness import Index, N, T, native_only
from tests.harness.compare import assert_same_bits


class Adapters(Index):
    """Each token's adapter, or -1."""

    def __init__(self, count, dtype=torch.int64):
        super().__init__(N, below=count, dtype=dtype)
        self.between = (-1, count)
        self.strays = [count, 2**32, 2**63 - 1]


def products(x, stack, mapping):
    """Returns zeros for a token with no adapter."""
    out = x.new_zeros(len(x), stack.shape[-2])
    for adapter in mapping[mapping >= 0].unique():
        out[mapping == adapter] = (
            x[mapping == adapter] @ stack.flatten(0, -3)[adapter].T
        )
    return out


class LoraTests(SumsOfProducts):
    """Comes before `OperatorTest` among the bases of a record, which also has:

    sample(depth, columns, adapters, kind, dtype): For values of that kind, such as `T`,
        and that dtype between the two calls.
    """

    any_rank = False

    @staticmethod
    def depth(values):
        return values["inputs"].shape[-1]

    @classmethod
    def check(cls, op, values, results, float_dtype):
        dtype = values["output_tensor"].dtype
        super().check(op, values | dict(out_dtype=dtype), results, float_dtype)

    @pytest.mark.parametrize("as_prompts", [False, True])
    def test_inexact_values_around_every_tile(self, op, float_dtype, as_prompts):
        for rows, *sizes in [
            (3, 1100, 17, 2),
            (40, 16, 1100, 9),
            (700, 33, 70, 2),
            (80, 2101, 8, 1),
        ]:
            values = op.values(self.sample(*sizes, T), float_dtype, rows)
            if as_prompts:
                values["token_lora_mapping"] = values["token_lora_mapping"].sort()[0]
            op.check(values, op.run_guarded(values))

    @pytest.mark.parametrize("between", [None, torch.float32], ids=["same", "float32"])
    @native_only
    def test_aligned_sizes_around_every_tile(self, gpu_op, float_dtype, between):
        """Tensor cores take over from about 4 million products on."""
        for rows, *sizes in [
            (1, 8200, 32, 2),
            (3, 24, 288, 2),
            (45, 8, 12320, 8),
            (40, 4104, 32, 2),
            (100, 17000, 5, 3),
            (70, 136, 544, 3),
            (200, 512, 64, 1),
            (600, 16, 1312, 2),
            (1100, 40, 96, 600),
            (2100, 264, 96, 3),
            (4300, 64, 288, 2),
        ]:
            sample = self.sample(*sizes, T, dtype=between)
            values = gpu_op.values(sample, float_dtype, rows)
            # Decodes, and then prompts. The last token has an adapter.
            mapping = values["token_lora_mapping"]
            mapping[rows // 2 :] = mapping[rows // 2 :].sort()[0]
            mapping[-1] = 0
            gpu_op.check(values, gpu_op.run_guarded(values))

    @pytest.mark.parametrize("special", [math.inf, math.nan, 2.0**-20, 6e4])
    @native_only
    def test_special_values_among_many_tokens(self, gpu_op, float_dtype, special):
        sample = self.sample(40, 160, 2, Exact, dtype=torch.float32)
        for prefixes in ["inputs", "lora", ("inputs", "lora", "output")]:
            values = gpu_op.values(sample, float_dtype, rows=700)
            for name in values:
                if name.startswith(prefixes):
                    values[name].view(-1)[::101] = special
            gpu_op.check(values, float_dtype=torch.float32)

    @pytest.mark.parametrize("layout", ["packed_oddly", "transposed", "reversed"])
    def test_many_tokens_in_other_layouts(self, op, float_dtype, layout):
        values = op.values(self.sample(34, 20, 2, Exact), float_dtype, rows=150)
        values["token_lora_mapping"][:70] = 1
        expected = op.results(values)
        layouts = dict.fromkeys(values, layout)
        op.assert_alike(op.run_guarded(values, expected, layouts), expected)

    @pytest.mark.parametrize("repeats", [1, 20])
    def test_what_no_token_uses_may_hold_anything(self, op, repeats):
        values = op.values(self.sample(24, 10, 3, T), rows=5 * repeats)
        mapping = torch.tensor([1, -1, 1, -(2**63), 2]).repeat(repeats)
        values["token_lora_mapping"] = mapping
        expected = op.results(values)
        op.check(values, expected)
        values["inputs"][..., mapping < 0, :] = math.nan
        for name in values:
            if "weights" in name:
                values[name][0] = math.nan
        assert_same_bits(op.results(values), expected)

    def test_an_index_out_of_range(self, op):
        """The CPU raises, and a GPU takes it for no adapter."""
        values = op.values()
        values["token_lora_mapping"][2] = -1
        expected = op.results(values)
        for stray in op.specs["token_lora_mapping"].strays:
            values["token_lora_mapping"][2] = stray
            if op.device == "cpu":
                message = "`token_lora_mapping` must hold indexes"
                op.assert_refused(IndexError, message, values)
            else:
                assert_same_bits(op.run_guarded(values, expected), expected)
