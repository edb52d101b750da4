import math

from ops.kernels.kv_cache import kv_cache_testing as shared
from tests.harness import N, OperatorTest, T


class TestReshapeAndCache(shared.CacheTests, OperatorTest):
    @staticmethod
    def sample(heads, head_size, block, cache_dtype=None, **others):
        x = math.gcd(head_size, 16 if cache_dtype else 8)
        return (
            dict(
                key=T(N, heads, head_size),
                value=T(N, heads, head_size),
                key_cache=T(N, heads, head_size // x, block, x, dtype=cache_dtype),
                value_cache=T(N, heads, head_size, block, dtype=cache_dtype),
                slot_mapping=shared.Slots(block),
            )
            | others
        )

    @staticmethod
    def slots_of(cache):
        return cache.movedim(3, 1)

    samples = shared.samples(sample)
    refused = shared.refused(sample)
