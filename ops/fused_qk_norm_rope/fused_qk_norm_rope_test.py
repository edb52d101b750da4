import math

import pytest
import torch

from ops.kernels.kv_cache.kv_cache_testing import Slots, scale_spec, stored
from ops.kernels.norm.norm_testing import refused_epsilons, rms_norm
from ops.kernels.rope import rope_testing as rope
from tests.harness import Index, N, OperatorTest, Refused, T
from tests.harness.compare import assert_equal, assert_rounds_from, assert_same_bits

_CACHES = ("key_cache", "value_cache")
_OF_CACHES = (*_CACHES, "slot_mapping", "k_scale", "v_scale", "kv_cache_dtype")


def sample(heads, kv_heads, size, rot_dim=None, **others):
    return (
        dict(
            qkv=T(N, (heads + 2 * kv_heads) * size),
            q_weight=T(size),
            k_weight=T(size),
            cos_sin_cache=T(50, size if rot_dim is None else rot_dim, between=(-1, 1)),
            position_ids=Index(N, below=50),
            num_heads_q=heads,
            num_heads_k=kv_heads,
            num_heads_v=kv_heads,
            head_dim=size,
        )
        | others
    )


def cached(heads, kv_heads, size, block, dtype=None, **others):
    caches = dict.fromkeys(_CACHES, T(N, block, kv_heads, size, dtype=dtype))
    return sample(heads, kv_heads, size, slot_mapping=Slots(block)) | caches | others


def mrope(*section, **others):
    return rope.mrope("position_ids", *section, **others)


def _split(qkv, num_heads_q, num_heads_k, num_heads_v, head_dim, **others):
    counts = [num_heads_q, num_heads_k, num_heads_v]
    return qkv.unflatten(1, [sum(counts), head_dim]).split(counts, dim=1)


def updated(
    combine,
    qkv,
    q_weight,
    k_weight,
    cos_sin_cache,
    position_ids,
    eps=1e-6,
    is_neox=True,
    zero_centered_weight=False,
    mrope_section=(),
    mrope_interleaved=False,
    **sizes,
):
    query, key, _ = _split(qkv, **sizes)
    for heads, weight in [(query, q_weight), (key, k_weight)]:
        if weight is not None:
            heads[:] = rms_norm(heads, weight, eps, zero_centered_weight)
        if cos_sin_cache is not None:
            cos, sin = rope.cosines_and_sines(
                cos_sin_cache, position_ids, mrope_section, mrope_interleaved
            )
            part = heads[..., : cos_sin_cache.shape[1]]
            pairs = part[..., ::2], part[..., 1::2]
            x, y = part.tensor_split(2, dim=-1) if is_neox else pairs
            x[:], y[:] = combine(x * cos, -y * sin), combine(y * cos, x * sin)
    return qkv


class TestFusedQkNormRope(OperatorTest):
    @staticmethod
    def reference(**arguments):
        return updated(torch.add, **arguments)

    @staticmethod
    def magnitude(**arguments):
        return updated(lambda a, b: a.abs() + b.abs(), **arguments).abs()

    any_rank = False
    largest = 1e15  # Past overflow, a fused product differs from a rounded one.
    samples = (
        cached(4, 2, 128, 2),  # Qwen3.
        cached(
            3,
            2,
            22,
            3,
            torch.uint8,
            kv_cache_dtype="fp8",
            k_scale=scale_spec(2),
            v_scale=scale_spec(),
            is_neox=False,
        ),
        sample(4, 1, 256, 64, zero_centered_weight=True, eps=0.5),  # Qwen3-Next.
        sample(8, 2, 64, q_weight=None, k_weight=None),  # Llama.
        sample(2, 1, 77, cos_sin_cache=None, position_ids=None),
        sample(2, 1, 80, 44, k_weight=None, is_neox=False),
        sample(1, 0, 2, position_ids=Index(N, below=50, dtype=torch.int32)),
        sample(
            2,
            1,
            96,
            q_weight=T(96, dtype=torch.float32),
            cos_sin_cache=T(50, 96, dtype=torch.float32, between=(-1, 1)),
        ),
        cached(1, 1, 9, 4, torch.float8_e5m2, kv_cache_dtype="fp8_e5m2")
        | dict(cos_sin_cache=None),
        sample(2, 1, 8, 0),
        cached(
            4,
            2,
            128,
            3,
            torch.float8_e4m3fn,
            kv_cache_dtype="fp8",
            k_scale=scale_spec(),
            v_scale=scale_spec(2),
            q_weight=None,
            k_weight=None,
        ),
        cached(2, 1, 80, 2, torch.float8_e5m2, kv_cache_dtype="fp8_e5m2")
        | dict(cos_sin_cache=T(50, 32, between=(-1, 1)), is_neox=False),
        sample(
            2, 1, 512, cos_sin_cache=T(50, 128, dtype=torch.float32, between=(-1, 1))
        ),
        sample(1, 1, 1040, 1030),
        cached(4, 2, 128, 2) | mrope(24, 20, 20, mrope_interleaved=True),  # Qwen3-VL.
        sample(3, 1, 22, 14, is_neox=False) | mrope(2, 4, 1),
    )
    refused = (
        *refused_epsilons("eps", **sample(2, 1, 8)),
        *rope.refused_sections("position_ids", sample(2, 1, 8)),
        *(
            Refused(ValueError, message, **cached(2, 1, 8, 4) | change)
            for message, change in [
                ("`num_heads_q` must be from 1", dict(num_heads_q=0)),
                ("`num_heads_k` must be from 0", dict(num_heads_k=-1)),
                ("`num_heads_v` must be from 0", dict(num_heads_v=2**62)),
                ("`head_dim` must be from 1", dict(head_dim=0)),
                ("`qkv` must have rank 2", dict(qkv=T(32))),
                ("`qkv` must have shape (5, 32)", dict(qkv=T(N, 24))),
                ("`q_weight` must have shape (8,)", dict(q_weight=T(16))),
                ("`k_weight` must have shape (8,)", dict(k_weight=T(1, 8))),
                ("needs `position_ids`", dict(position_ids=None)),
                ("must have shape (5,)", dict(position_ids=Index(4, below=50))),
                ("even width of at most 8", dict(cos_sin_cache=T(50, 7))),
                ("even width of at most 8", dict(cos_sin_cache=T(50, 10))),
                ("must be given together", dict(slot_mapping=None)),
                ("must be given together", dict(value_cache=None)),
                ("needs a `cos_sin_cache`", mrope(2, 1, 1, cos_sin_cache=None)),
                ("must have shape (3, 5)", mrope(2, 1, 1, tokens=(4,))),
                ("at most the 5 tokens of `qkv`", dict(slot_mapping=Index(6, below=4))),
                ("`key_cache` must have shape", dict(key_cache=T(N, 4, 2, 8))),
                ("`value_cache` must have shape", dict(value_cache=T(N, 3, 1, 8))),
                ("`kv_cache_dtype` must be one of", dict(kv_cache_dtype="int8")),
            ]
        ),
        Refused(
            TypeError,
            "`key_cache` must have dtype float32",
            **cached(2, 1, 8, 4, torch.uint8),
        ),
    )

    @classmethod
    def check(cls, op, values, results, float_dtype):
        """The caches hold the very keys and values of the resulting `qkv`."""
        inputs = {k: v for k, v in values.items() if k not in _OF_CACHES}
        (exact,) = op.exact(inputs, float_dtype)
        (magnitude,) = op.exact(inputs, float_dtype, cls.magnitude)
        assert_rounds_from(results["qkv"], exact, magnitude)
        if (slots := values.get("slot_mapping")) is None:
            return
        (real,) = (slots >= 0).nonzero(as_tuple=True)
        _, *tokens = _split(**values | results)
        for name, heads in zip(_CACHES, tokens, strict=True):
            scale, kind = values.get(f"{name[0]}_scale"), values.get("kv_cache_dtype")
            rows = stored(heads[real], scale, kind)
            expected = values[name].clone().view(rows.dtype)
            expected.flatten(0, 1)[slots[real]] = rows
            assert_equal(results[name].view(rows.dtype), expected)

    def test_a_padded_batch(self, op, float_dtype):
        values = op.values(dtype=float_dtype, rows=9)
        values["slot_mapping"] = torch.tensor([17, -1, 0, 4, -(2**63), 5, 9])
        values["qkv"][[1, 4, 7, 8]] = math.nan
        results = op.run_guarded(values)
        op.check(values, results)
        assert not any(results[name].isnan().any() for name in _CACHES)

    def test_an_mrope_position_out_of_range(self, op, float_dtype):
        arguments = sample(2, 1, 32) | mrope(4, 6, 6)
        rope.check_strays_on_each_axis(op, "position_ids", arguments, float_dtype)

    @pytest.mark.parametrize("name", ["position_ids", "slot_mapping"])
    def test_an_index_out_of_range(self, op, float_dtype, name):
        """The CPU raises. A GPU leaves out the token's rotation, or its write."""
        values = op.values(dtype=float_dtype)
        cos, sin = values["cos_sin_cache"][0].chunk(2)
        cos[:], sin[:] = 1, 0
        values[name][2] = 0 if name == "position_ids" else -1
        expected = op.results(values)
        for stray in op.specs[name].strays:
            values[name][2] = stray
            if op.device == "cpu":
                op.assert_refused(IndexError, f"`{name}` must hold indexes", values)
            else:
                assert_same_bits(op.run_guarded(values, expected), expected)
