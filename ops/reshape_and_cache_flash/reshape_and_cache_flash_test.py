from ops.kernels.kv_cache import kv_cache_testing as shared
from tests.harness import N, OperatorTest, T


class TestReshapeAndCacheFlash(shared.CacheTests, OperatorTest):
    @staticmethod
    def sample(heads, head_size, block, cache_dtype=None, **others):
        return (
            dict(
                key=T(N, heads, head_size),
                value=T(N, heads, head_size),
                key_cache=T(N, block, heads, head_size, dtype=cache_dtype),
                value_cache=T(N, block, heads, head_size, dtype=cache_dtype),
                slot_mapping=shared.Slots(block),
            )
            | others
        )

    @staticmethod
    def slots_of(cache):
        return cache

    samples = shared.samples(sample)
    refused = shared.refused(sample)
