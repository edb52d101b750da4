import math

import pytest
import torch

from ops.kernels.kv_cache.kv_cache_testing import FLOAT8, Slots, scale_spec, stored
from tests.harness import N, OperatorTest, Refused, T
from tests.harness.compare import assert_equal, assert_same_bits
from tests.harness.layouts import bits

E4M3 = torch.float8_e4m3fn


def _sample(rank, rope, block, cache_dtype=None, **others):
    return (
        dict(
            kv_c=T(N, rank),
            k_pe=T(N, rope),
            kv_cache=T(N, block, rank + rope, dtype=cache_dtype),
            slot_mapping=Slots(block),
        )
        | others
    )


def _scaled(block, cache_dtype=torch.uint8, **others):
    cache = T(N, block, 656, dtype=cache_dtype)
    return _sample(512, 64, block, kv_cache=cache, kv_cache_dtype="fp8_ds_mla") | others


def _scaled_parts(kv_c, k_pe):
    """Returns the values, the scales and the rotated part of "fp8_ds_mla"."""
    groups = kv_c.float().unflatten(1, (4, 128))
    largest = groups.abs().masked_fill(groups.isnan(), 0).amax(2, keepdim=True)
    scales = (largest / 448).clamp(min=2**-126)
    values = (groups / scales).clamp(-448, 448).to(E4M3)
    return values.flatten(1), scales.flatten(1), k_pe.bfloat16()


class TestConcatAndCacheMla(OperatorTest):
    is_exact = True
    any_rank = False
    samples = (
        _sample(512, 64, 2),
        _scaled(3, scale=scale_spec()),
        _sample(512, 64, 4, torch.uint8, kv_cache_dtype="fp8", scale=scale_spec(1)),
        _sample(1, 1, 1, slot_mapping=Slots(1, torch.int32), scale=scale_spec()),
        _sample(20, 6, 3),
        _sample(48, 0, 2),
        _sample(96, 24, 5, E4M3, kv_cache_dtype="fp8_e4m3", scale=scale_spec(1, 1)),
        _sample(20, 16, 3, torch.float8_e5m2, kv_cache_dtype="fp8_e5m2"),
        _scaled(1, E4M3, slot_mapping=Slots(1, torch.int32)),
    )
    refused = (
        Refused(
            ValueError, "`k_pe` must have rank 2", **_sample(8, 4, 2, k_pe=T(N, 1, 4))
        ),
        Refused(
            ValueError,
            "`k_pe` must have shape (5, 4)",
            **_sample(8, 4, 2, k_pe=T(6, 4)),
        ),
        Refused(
            TypeError,
            "`k_pe` must have dtype float32",
            **_sample(8, 4, 2, k_pe=T(N, 4, dtype=torch.float16)),
        ),
        Refused(
            ValueError,
            "`kv_cache` must have shape (5, 2, 12)",
            **_sample(8, 4, 2, kv_cache=T(N, 2, 8)),
        ),
        Refused(
            ValueError,
            "at most the 4 tokens of `kv_c`, got 5",
            **_sample(8, 4, 2, kv_c=T(4, 8), k_pe=T(4, 4)),
        ),
        Refused(
            TypeError,
            "`kv_cache` must have dtype float32",
            **_sample(8, 4, 2, torch.uint8),
        ),
        Refused(
            ValueError,
            "`kv_cache_dtype` must be one of",
            **_sample(8, 4, 2, kv_cache_dtype="int8"),
        ),
        Refused(
            ValueError,
            "`scale` must have one element",
            **_sample(8, 4, 2, torch.uint8, kv_cache_dtype="fp8", scale=scale_spec(2)),
        ),
        Refused(
            TypeError, "must have dtype float8_e4m3fn or uint8", **_scaled(2, None)
        ),
        Refused(
            ValueError, "`kv_c` must have shape (5, 512)", **_scaled(2, kv_c=T(N, 256))
        ),
        Refused(
            ValueError, "`k_pe` must have shape (5, 64)", **_scaled(2, k_pe=T(N, 32))
        ),
        Refused(
            ValueError,
            "`kv_cache` must have shape (5, 2, 656)",
            **_scaled(2, kv_cache=T(N, 2, 576, dtype=torch.uint8)),
        ),
    )

    @staticmethod
    def reference(
        kv_c, k_pe, kv_cache, slot_mapping, scale=None, kv_cache_dtype="auto"
    ):
        real = (slot_mapping >= 0).nonzero().view(-1)
        if not len(real):
            return kv_cache
        if kv_cache_dtype == "fp8_ds_mla":
            parts = _scaled_parts(kv_c[real], k_pe[real])
            rows = torch.cat([part.view(torch.uint8) for part in parts], 1)
        else:
            rows = stored(torch.cat([kv_c, k_pe], 1)[real], scale, kv_cache_dtype)
        slots, block = slot_mapping[real], kv_cache.shape[1]
        bits(kv_cache)[slots // block, slots % block] = bits(rows)
        return kv_cache

    @pytest.mark.parametrize("kv_cache_dtype", ["auto", "fp8", "fp8_ds_mla"])
    def test_a_padded_batch_of_slices_of_one_projection(
        self, op, float_dtype, kv_cache_dtype
    ):
        sample = {
            "auto": _sample(512, 64, 16),
            "fp8": _sample(512, 64, 16, torch.uint8, kv_cache_dtype="fp8"),
            "fp8_ds_mla": _scaled(16),
        }[kv_cache_dtype] | dict(kv_c=T(90, 512), k_pe=T(90, 64))
        values = op.values(sample, float_dtype, rows=6)
        slots = torch.randperm(96, generator=torch.Generator().manual_seed(0))[:85]
        slots[[3, 40, 84]] = torch.tensor([-1, -7, -(2**63)])
        for padding in (3, 40, 84, 85, 89):
            values["kv_c"][padding] = values["k_pe"][padding] = math.nan
        values["slot_mapping"] = slots
        arguments = op.on_device(values)
        both = torch.cat([arguments["kv_c"], arguments["k_pe"]], 1)
        op(**arguments | dict(kv_c=both[:, :512], k_pe=both[:, 512:]))
        assert_same_bits(arguments["kv_cache"], op.exact(values)[0])

    @pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
    def test_a_plain_dtypes_name_must_be_the_caches(self, op, float_dtype, name):
        values = op.values(_sample(8, 4, 2, kv_cache_dtype=name), float_dtype)
        if float_dtype == getattr(torch, name):
            return op.check(values)
        message = f"`kv_cache` must have dtype {name}, as `kv_cache_dtype` says"
        op.assert_refused(TypeError, message, op.on_device(values))

    @pytest.mark.parametrize("kv_cache_dtype", ["fp8_e4m3", "fp8_e5m2"])
    def test_large_values_saturate(self, op, kv_cache_dtype):
        dtype = FLOAT8[kv_cache_dtype]
        values = op.values(_sample(32, 16, 1, dtype, kv_cache_dtype=kv_cache_dtype))
        values["kv_c"][:], values["k_pe"][:] = 1e6, -math.inf
        cache, largest = op.run(values).float(), torch.finfo(dtype).max
        assert (cache[..., :32] == largest).all()
        assert (cache[..., 32:] == -largest).all()

    def test_groups_of_any_size_get_their_own_scales(self, op, float_dtype):
        values = op.values(_scaled(1), float_dtype, rows=64)
        info = torch.finfo(float_dtype)
        ends = math.log2(info.tiny) - 8, math.log2(info.max) - 5
        groups = values["kv_c"].view(256, 128)
        groups.copy_(groups * torch.logspace(*ends, 256, base=2)[:, None])
        groups[100], groups[101] = 0, math.nan
        groups[102, 5], groups[103, 127], groups[104, 0] = math.nan, -math.inf, info.max
        values["k_pe"][0, :3] = torch.tensor([math.nan, math.inf, info.max])
        found = op.run(values)[:, 0].split([512, 16, 128], 1)
        expected = _scaled_parts(values["kv_c"], values["k_pe"])
        for part, wanted in zip(found, expected, strict=True):
            assert_equal(part.contiguous().view(wanted.dtype), wanted)
