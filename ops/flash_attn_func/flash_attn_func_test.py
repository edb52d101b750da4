import dataclasses

import pytest
import torch

from infini import ops
from ops.kernels.attention.attention_testing import (
    E4M3,
    E5M2,
    AttentionTests,
    Descale,
    Q,
    Sinks,
    Slopes,
    assert_close_by_head,
    check_results,
    descales,
    each_half,
    flash_attend,
    output_dtype,
    with_dtype,
)
from tests.harness import N, OperatorTest, Refused, T, native_only


def _sample(
    batch, queries, keys, heads=4, kv_heads=2, size=64, value_size=None, **others
):
    return (
        dict(
            q=Q(batch, queries, heads, size),
            k=T(batch, keys, kv_heads, size),
            v=T(batch, keys, kv_heads, value_size or size),
        )
        | others
    )


class TestFlashAttnFunc(AttentionTests, OperatorTest):
    any_rank = False
    samples = (
        _sample(N, 3, 11),
        _sample(N, 1, 2, 1, 1, 8),
        _sample(2, 70, 45, causal=True, s_aux=Sinks(4), return_softmax_lse=True),
        _sample(
            2,
            33,
            90,
            3,
            1,
            48,
            24,
            window_size=(20, 5),
            softcap=1.5,
            alibi_slopes=Slopes(2, 3),
            return_attn_probs=True,
        ),
        with_dtype(_sample(3, 20, 50, **descales(3, 2)), E4M3, "q", "k", "v"),
        with_dtype(_sample(3, 1, 50, softmax_scale=0.1, **descales(2)), E5M2, "k", "v"),
        _sample(2, 3, 0, s_aux=Sinks(4), return_softmax_lse=True),
    )
    long_sums = (_sample(N, 2, 1600, 2, 1, 8, causal=True),)
    refused = (
        Refused(NotImplementedError, "`dropout_p`", **_sample(1, 2, 3, dropout_p=0.1)),
        Refused(ValueError, "`q` must have rank 4", **_sample(1, 2, 3, q=T(2, 4, 64))),
        Refused(
            ValueError,
            "`k` must have shape (1, 3, 2, 64)",
            **_sample(1, 2, 3, k=T(2, 3, 2, 64)),
        ),
        Refused(
            ValueError,
            "`v` must have shape (1, 3, 2, 64)",
            **_sample(1, 2, 3, v=T(1, 4, 2, 64)),
        ),
        Refused(ValueError, "divides 4, got 3", **_sample(1, 2, 3, kv_heads=3)),
        Refused(
            ValueError,
            "`k_descale` must broadcast",
            **_sample(1, 2, 3, k_descale=Descale(4)),
        ),
    )

    @staticmethod
    def reference(
        q, k, v, return_attn_probs=False, return_softmax_lse=False, **options
    ):
        return flash_attend(q, k, v, **options)

    @classmethod
    def check(cls, op, values, results, float_dtype):
        assert results["out"].dtype == output_dtype(values, "q", "k")
        lse = results["softmax_lse"].mT[..., None] if "softmax_lse" in results else None
        check_results(op, op.exact(values, float_dtype), results["out"], lse)

    @each_half
    @pytest.mark.parametrize(
        ("size", "value_size"),
        [(64, 64), (128, 128), (192, 128), (256, 256), (512, 512)],
    )
    def test_many_tiles(self, op, half, size, value_size):
        sample = _sample(2, 270, 300, 2, 1, size, value_size, return_softmax_lse=True)
        op.check(op.values(sample, half))
        op.check(op.values(sample | dict(causal=True, s_aux=Sinks(2, half)), half))

    def test_the_output_has_the_first_dtype_that_is_not_float8(self, op):
        def call(names, **given):
            sample = with_dtype(_sample(1, 2, 3), E4M3, *names)
            return op(**op.on_device(op.values(sample, torch.float16) | given))

        out = torch.empty(1, 2, 4, 64)
        assert call("q").dtype == call("kv").dtype == torch.float16
        assert call("qkv").dtype == torch.bfloat16
        assert call("qkv", out=out).dtype == torch.float32
        for names in ("q", "kv"):
            with pytest.raises(TypeError, match="`out` must have dtype float16"):
                call(names, out=out)

    def test_refuses_a_negative_descale(self, cpu_op):
        values = cpu_op.values() | dict(q_descale=torch.tensor([1.0, -1.0]))
        cpu_op.assert_refused(ValueError, "`q_descale` must be finite", values)

    @native_only
    def test_takes_flash_attns_own_order(self, cpu_op):
        values = cpu_op.values()
        for scale in (None, 0.3):
            expected = cpu_op(**values, softmax_scale=scale, causal=True)
            result = ops.flash_attn_func(*values.values(), 0.0, scale, True)
            assert torch.equal(result, expected)

    @native_only
    @pytest.mark.parametrize("keys", [2000, 32000])
    def test_the_widest_bounds_notice_a_few_keys_lost_or_doubled(self, cpu_op, keys):
        on_tensor_cores = dataclasses.replace(cpu_op, device="cuda")
        values = cpu_op.values(_sample(1, 1, keys, 2, 1), torch.bfloat16)
        exact, right = cpu_op.exact(values), cpu_op.run(values)
        check_results(on_tensor_cores, exact, right)
        few = keys // 50
        for places in (torch.arange(few, keys), torch.arange(-few, keys)):
            wrong = cpu_op.run(
                values | {name: values[name][:, places] for name in "kv"}
            )
            with pytest.raises(AssertionError):
                check_results(on_tensor_cores, exact, wrong)
            with pytest.raises(AssertionError):
                assert_close_by_head(wrong, right)
