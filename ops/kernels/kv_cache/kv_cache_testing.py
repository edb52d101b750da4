"""The tests of the operators that write a paged cache."""

import math

import pytest
import torch

from tests.harness import Index, N, Refused, T
from tests.harness.compare import assert_same_bits
from tests.harness.layouts import bits

FLOAT8 = {
    "fp8": torch.float8_e4m3fn,
    "fp8_e4m3": torch.float8_e4m3fn,
    "fp8_e5m2": torch.float8_e5m2,
}


class Slots(Index):
    """Puts token i somewhere in block i, so that the caches have the batch dimension."""

    may_repeat = False

    def __init__(self, block, dtype=torch.int64):
        super().__init__(N, below=block, dtype=dtype)
        self.block = block
        self.strays = [5 * block, 2**32, 2**63 - 1]

    def values(self, dtype, rows, generator):
        return self.rebatched(super().values(dtype, rows, generator))

    def rebatched(self, tensor):
        blocks = torch.arange(len(tensor), dtype=tensor.dtype, device=tensor.device)
        return blocks * self.block + tensor % self.block


def scale_spec(*shape):
    return T(*shape, dtype=torch.float32, between=(0.01, 2))


def samples(sample):
    """`sample(heads, head_size, block, cache_dtype, **others)` is the record's own."""
    return (
        sample(8, 128, 2),
        sample(1, 1, 1, slot_mapping=Slots(1, torch.int32)),
        sample(
            4,
            96,
            16,
            torch.uint8,
            kv_cache_dtype="fp8",
            k_scale=scale_spec(4),
            v_scale=scale_spec(1),
        ),
        sample(
            3, 80, 5, k_scale=scale_spec(), v_scale=scale_spec(), kv_cache_dtype="auto"
        ),
        sample(1, 576, 4),
        sample(5, 20, 3),
        sample(
            2,
            256,
            16,
            torch.float8_e4m3fn,
            kv_cache_dtype="fp8_e4m3",
            k_scale=scale_spec(),
            v_scale=scale_spec(2),
        ),
        sample(
            3,
            20,
            3,
            torch.float8_e5m2,
            kv_cache_dtype="fp8_e5m2",
            v_scale=scale_spec(3),
        ),
    )


def refused(sample):
    return (
        Refused(ValueError, "`key` must have rank 3", **sample(2, 8, 4, key=T(N, 16))),
        Refused(
            ValueError, "`key_cache` must have shape", **sample(2, 8, 4, key=T(N, 3, 8))
        ),
        Refused(
            ValueError,
            "`value_cache` must have shape",
            **sample(2, 8, 4, value=T(N, 2, 4)),
        ),
        Refused(
            ValueError,
            "at most the 4 tokens of `value`, got 5",
            **sample(2, 8, 4, value=T(4, 2, 8)),
        ),
        Refused(
            TypeError,
            "`key_cache` must have dtype float32",
            **sample(2, 8, 4, torch.uint8),
        ),
        Refused(
            TypeError,
            "must have dtype float8_e4m3fn or uint8",
            **sample(2, 8, 4, torch.float8_e5m2, kv_cache_dtype="fp8"),
        ),
        Refused(
            ValueError,
            "`kv_cache_dtype` must be one of",
            **sample(2, 8, 4, kv_cache_dtype="int8"),
        ),
        Refused(
            ValueError,
            "`v_scale` must have one element or shape (2,)",
            **sample(2, 8, 4, torch.uint8, kv_cache_dtype="fp8", v_scale=scale_spec(3)),
        ),
    )


def stored(tokens, scale, kv_cache_dtype):
    if kv_cache_dtype not in FLOAT8:
        return tokens
    dtype = FLOAT8[kv_cache_dtype]
    scaled = tokens.float() / (1 if scale is None else scale.view(-1, 1))
    return scaled.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)


class CacheTests:
    """The record has `sample`, and `slots_of(cache)`: a view as [blocks, block, ...]."""

    is_exact = True
    any_rank = False

    @classmethod
    def reference(
        cls,
        key,
        value,
        key_cache,
        value_cache,
        slot_mapping,
        k_scale=None,
        v_scale=None,
        kv_cache_dtype="auto",
    ):
        real = (slot_mapping >= 0).nonzero().view(-1)
        for tokens, cache, scale in [
            (key, key_cache, k_scale),
            (value, value_cache, v_scale),
        ]:
            slots = cls.slots_of(bits(cache))
            block = slots.shape[1]
            rows = bits(stored(tokens[real], scale, kv_cache_dtype))
            slots[slot_mapping[real] // block, slot_mapping[real] % block] = rows.view(
                -1, *slots.shape[2:]
            )
        return key_cache, value_cache

    @pytest.mark.parametrize("kv_cache_dtype", ["auto", "fp8"])
    @pytest.mark.parametrize("shuffled", [False, True])
    def test_a_padded_batch_of_prompts(self, op, float_dtype, kv_cache_dtype, shuffled):
        cache_dtype = None if kv_cache_dtype == "auto" else torch.uint8
        sample = self.sample(
            4,
            128,
            16,
            cache_dtype,
            key=T(90, 4, 128),
            value=T(90, 4, 128),
            kv_cache_dtype=kv_cache_dtype,
        )
        values = op.values(sample, float_dtype, rows=6)
        slots = (
            torch.randperm(96, generator=torch.Generator().manual_seed(0))[:85]
            if shuffled
            else torch.arange(11, 96)
        )
        slots[[3, 40, 84]] = torch.tensor([-1, -7, -(2**63)])
        for padding in (3, 40, 84, 85, 89):
            values["key"][padding] = values["value"][padding] = math.nan
        values["slot_mapping"] = slots
        op.check(values, op.run_guarded(values))

    @pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
    def test_a_plain_dtypes_name_must_be_the_caches(self, op, float_dtype, name):
        sample = self.sample(2, 8, 4, kv_cache_dtype=name, k_scale=scale_spec())
        values = op.values(sample, float_dtype)
        if float_dtype == getattr(torch, name):
            return op.check(values)
        message = f"`key_cache` must have dtype {name}, as `kv_cache_dtype` says"
        op.assert_refused(TypeError, message, op.on_device(values))

    @pytest.mark.parametrize("kv_cache_dtype", ["fp8_e4m3", "fp8_e5m2"])
    def test_every_float16_saturates_or_rounds(self, op, kv_cache_dtype):
        sample = self.sample(
            4,
            256,
            1,
            FLOAT8[kv_cache_dtype],
            kv_cache_dtype=kv_cache_dtype,
            v_scale=scale_spec(4),
        )
        tokens = (
            torch.arange(-(2**15), 2**15).short().view(torch.float16).view(64, 4, 256)
        )
        op.check(op.values(sample, rows=64) | dict(key=tokens, value=tokens))

    def test_key_and_value_caches_as_halves_of_one(self, op):
        values = op.values()
        arguments = op.on_device(values)
        names = ["key_cache", "value_cache"]
        both = torch.stack([arguments[name].flatten(1) for name in names], dim=1)
        arguments |= {
            name: both[:, i].view(values[name].shape) for i, name in enumerate(names)
        }
        assert_same_bits(op.invoke(arguments), op.results(values))
