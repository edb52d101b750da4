// Counts what the library allocates, by replacing operator new.

#include <gtest/gtest.h>
#include <infini/ops.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <vector>

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> live_bytes = 0;

}  // namespace

void* operator new(size_t size) {
  void* memory = std::malloc(size);
  ++allocations;
  live_bytes += malloc_usable_size(memory);
  return memory;
}

void operator delete(void* memory) noexcept {
  live_bytes -= malloc_usable_size(memory);
  std::free(memory);
}

void operator delete(void* memory, size_t) noexcept { operator delete(memory); }

namespace infini::ops {
namespace {

int clones = 0;

struct CountsCopies {
  CountsCopies() = default;
  CountsCopies(const CountsCopies&) { ++clones; }
};

struct CountedConfig final : CloneableConfig<CountedConfig>, CountsCopies {
  CacheKey CacheFingerprint() const override { return CacheKey(7, "mode"); }
};

struct CountedHandle final : CloneableHandle<CountedHandle>, CountsCopies {};

TEST(AllocationTest, ACacheHitAllocatesAndClonesNothing) {
  const CountedConfig config;
  const CountedHandle handle;
  // Small and threaded, inline and spilled ranks, and a layout that is
  // buffered.
  for (const int rows : {1, 512}) {
    for (const size_t rank : {2, 8, 9, 64}) {
      std::vector<float> memory(4 * rows * 256, 1);
      const auto view = [&](int offset, int width, int step) {
        std::vector<int64_t> shape(rank, 1);
        std::vector<int64_t> strides(rank, 1024);
        shape.front() = rows;
        shape.back() = width;
        strides.back() = step;
        return Tensor(memory.data() + offset, shape, DataType::kFloat32, {},
                      strides);
      };
      const Tensor x = view(0, 256, 1), y = view(256, 256, 2),
                   out = view(768, 256, 1), half = view(768, 128, 1);
      const auto call_all = [&](double alpha) {
        return Add::Call(handle, config, x, y, alpha, out).ok() &&
               Add::Call(x, alpha, out).ok() &&
               RmsNorm::Call(handle, config, x, {}, out).ok() &&
               SiluAndMul::Call(handle, config, x, half).ok();
      };
      clones = 0;
      const int64_t before_miss = allocations;
      ASSERT_TRUE(call_all(1));
      EXPECT_GT(allocations, before_miss);
      EXPECT_EQ(clones,
                3);  // One config for each operator, and never a handle.

      const int64_t before_hit = allocations;
      const bool ok = call_all(2.5);
      EXPECT_EQ(allocations, before_hit) << rows << " rows, rank " << rank;
      EXPECT_TRUE(ok);
      EXPECT_EQ(clones, 3);
    }
  }
}

TEST(AllocationTest, NorDoProductsAndAttention) {
  for (const int rows : {1, 300}) {
    const std::vector<float> ones(2 * 4096 * 64, 1);
    std::vector<float> results(2 * rows * 64);
    const Tensor x(ones.data(), {1, rows, 2, 64}),
        weight(ones.data(), {64, 64}), cache(ones.data(), {1, 4096, 2, 64}),
        out(results.data(), {1, rows, 2, 64});
    const auto call_all = [&] {
      return Linear::Call(x, weight, {}, out).ok() &&
             Matmul::Call(Handle(), MatmulConfig(), x, weight, out).ok() &&
             ScaledDotProductAttention::Call(x, x, x, out).ok() &&
             FlashAttnWithKvcache::Call(x, cache, cache, out).ok();
    };
    ASSERT_TRUE(call_all());
    const int64_t before_hit = allocations;
    const bool ok = call_all();
    EXPECT_EQ(allocations, before_hit) << rows << " rows";
    EXPECT_TRUE(ok);
  }
}

TEST(AllocationTest, MemoryIsFlatOver100000Shapes) {
  std::vector<float> memory(1);
  int64_t when_full = 0;
  for (int i = 0; i < 100000; ++i) {
    const Tensor tensor{memory.data(), {i + 2, 0}};
    ASSERT_TRUE(Add::Call(tensor, tensor, tensor).ok());
    if (i == 5000) when_full = live_bytes;
  }
  EXPECT_EQ(Add::cache_size(), 1024);
  // malloc rounds each block up by a few bytes, and not always by the same.
  EXPECT_NEAR(live_bytes, when_full, 65536);
}

}  // namespace
}  // namespace infini::ops
