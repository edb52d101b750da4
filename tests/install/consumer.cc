// What must work across the installed library's boundary.

#include <infini/ops.h>

#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "expect.h"

#if __has_include("platforms/cpu/simd.h") || \
                  __has_include(<infini/ops/runtime/jit/launcher.h>)
#error "A consumer must see no kernel header."
#endif

namespace {

using namespace infini::ops;
using Floats = std::vector<float>;

struct CountingHandle final : CloneableHandle<CountingHandle> {
  mutable int allocations = 0;
  int limit = 100;
};

// It owns its memory, and cannot be copied.
class Buffer {
 public:
  Buffer(const Tensor::Shape& shape, Floats values)
      : shape_(shape), values_(std::make_unique<Floats>(std::move(values))) {}

  static StatusOr<Buffer> Empty(const Tensor::Shape& shape, DataType, Device) {
    const auto* handle =
        dynamic_cast<const CountingHandle*>(&HandleScope::current());
    if (handle && ++handle->allocations > handle->limit)
      return Status(StatusCode::kRuntimeError, "out of memory");
    return Buffer(shape, Floats(Tensor(nullptr, shape).numel()));
  }

  float* data() { return values_->data(); }
  const float* data() const { return values_->data(); }
  std::vector<int> shape() const { return {shape_.begin(), shape_.end()}; }
  std::vector<int> strides() const { return {}; }
  DataType dtype() const { return DataType::kFloat32; }
  Device device() const { return {}; }
  const Floats& values() const { return *values_; }

 private:
  Tensor::Shape shape_;
  std::unique_ptr<Floats> values_;
};

void TakesEveryValueCategory() {
  Floats a = {1, 2}, sum(2);
  Tensor x(a.data(), {2}), out(sum.data(), {2});
  const Tensor const_x = x, const_out = out;
  EXPECT(Add::Call(x, x, out).ok() && sum == Floats{2, 4});
  EXPECT(Add::Call(const_x, const_x, 2, const_out).ok() && sum == Floats{3, 6});
  EXPECT(Add::Call(Tensor(x), std::move(const_x), Tensor(out)).ok());
  EXPECT(sum == Floats{2, 4});

  const Buffer like({2}, {10, 20});
  Buffer like_out({2}, {0, 0});
  EXPECT(Add::Call(like, Buffer({1}, {5}), like_out).ok());
  EXPECT(like_out.values() == Floats{15, 25});
  EXPECT(Add::Call(like_out, x, out).ok() && sum == Floats{16, 27});
}

void AllocatesOutputs() {
  const Buffer column({2, 1}, {1, 2}), row({2}, {10, 20});
  const StatusOr<Buffer> sum = Add::Call<Buffer>(column, row);
  EXPECT(sum.ok() && sum->shape() == std::vector{2, 2} &&
         sum->values() == Floats{11, 21, 12, 22});
  EXPECT(Add::Call<Buffer>(row, 1, 3)->values() == Floats{13, 23});
  EXPECT(Cat::Call<Buffer>({row, row})->values() == Floats{10, 20, 10, 20});
  const Buffer head({1, 1, 1, 2}, {3, 4});
  EXPECT(FlashAttnWithKvcache::Call<Buffer>(head, head, head)->values() ==
         Floats{3, 4});

  CountingHandle handle;
  const Buffer longer({3}, {1, 2, 3});
  EXPECT(Add::Call<Buffer>(handle, Config(), row, longer).status().code() ==
         StatusCode::kInvalidArgument);
  EXPECT(handle.allocations == 0);
  EXPECT(Relu::Call<Buffer>(handle, Config(5), row).status().code() ==
         StatusCode::kUnimplemented);
  handle.limit = 0;
  EXPECT(Relu::Call<Buffer>(handle, Config(), row).status().message() ==
         "relu: out of memory");

  const auto both =
      AddRmsNorm::Call<Buffer>(Buffer({2}, {-6, -24}), row, row, 0.0);
  EXPECT(both.ok() && std::get<0>(*both).values() == Floats{10, -20} &&
         std::get<1>(*both).values() == Floats{4, -4});
}

// The vectors that describe the view are gone when it is used.
Tensor Reversed(Floats& values, int rank) {
  std::vector<int> shape(rank, 2), strides(rank);
  for (int dim = 0; dim < rank; ++dim) strides[dim] = -(1 << (rank - 1 - dim));
  return {&values.back(), shape, DataType::kFloat32, {}, strides};
}

void MetadataOutlivesItsSource(int rank) {
  Floats input(1 << rank), sum(input.size()), expected(input.size());
  std::iota(input.begin(), input.end(), 0);
  std::iota(expected.rbegin(), expected.rend(), 1);
  const auto& shape = Reversed(input, rank).shape();
  const Tensor out(sum.data(), shape);
  EXPECT(Add::Call(Reversed(input, rank), 1, out).ok() && sum == expected);

  const StatusOr<Add> op =
      Add::Make(Reversed(input, rank), 1, Tensor(sum.data(), shape));
  sum.assign(sum.size(), 0);
  EXPECT(op.ok() && (*op)(Reversed(input, rank), 1, out).ok());
  EXPECT(sum == expected);
}

struct TileConfig final : CloneableConfig<TileConfig> {
  explicit TileConfig(int tile) : tile(tile) {}
  CacheKey CacheFingerprint() const override { return CacheKey(tile); }

  int tile;
};

struct SlicedConfig : Config {};

void KeepsDerivedConfigsAndHandles() {
  Buffer x({1, 1}, {3}), out({1, 1}, {0});
  Mul::clear_cache();
  for (const int tile : {16, 32, 16})
    EXPECT(Mul::Call(CountingHandle(), TileConfig(tile), x, x, out).ok());
  EXPECT(Mul::cache_size() == 2);
  EXPECT(Mul::Call(Handle(), SlicedConfig(), x, x, out).code() ==
         StatusCode::kInvalidArgument);

  StatusOr<Mul> op = Mul::Make(TileConfig(64), x, x, out);
  CountingHandle handle;
  handle.limit = 7;
  EXPECT(op.ok() && op->set_handle(handle).ok());
  EXPECT(dynamic_cast<const TileConfig&>(op->config()).tile == 64);
  EXPECT(dynamic_cast<const CountingHandle&>(op->handle()).limit == 7);
  EXPECT((*op)(out, x, out).ok() && out.values() == Floats{27});

  EXPECT(Matmul::Call(handle, MatmulConfig(), x, x, out).ok());
  EXPECT(out.values() == Floats{9});
  EXPECT(Add::Call(handle, TritonConfig(), x, x, out).code() ==
         StatusCode::kUnimplemented);
}

void ReportsAnError() {
  Buffer x({2}, {1, 2}), out({3}, {7, 7, 7});
  const Status status = Add::Call(x, x, out);
  EXPECT(status.code() == StatusCode::kInvalidArgument);
  EXPECT(status.message() == "add: `out` must have shape (2,), got (3,)");
  EXPECT(out.values() == Floats{7, 7, 7});
}

}  // namespace

int main() {
  EXPECT(set_num_threads(2).ok() && get_num_threads() == 2);
  set_batch_invariant(true);
  EXPECT(is_batch_invariant());
  set_batch_invariant(false);
  TakesEveryValueCategory();
  AllocatesOutputs();
  MetadataOutlivesItsSource(8);
  MetadataOutlivesItsSource(9);
  KeepsDerivedConfigsAndHandles();
  ReportsAnError();
  return failures;
}
