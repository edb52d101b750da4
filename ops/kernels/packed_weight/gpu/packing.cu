#include <cstdint>

#include "ops/kernels/packed_weight/packing.h"
#include "platforms/gpu/launch.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;

template <class Visit>
INFINI_OPS_INLINE void ForEachIndex(int64_t count, Visit visit) {
  vendor::GridDependencySync();
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * kThreads)
    visit(i);
}

// A column's place is the number of columns that sort before it.
__global__ void __launch_bounds__(kThreads) OrderKernel(const Packing p) {
  const int64_t k = p.from.k;
  ForEachIndex(p.to.experts * k, [&](int64_t i) {
    const int64_t expert = i / k, column = i % k;
    if (!p.from.is_reordered) return p.PlaceColumn(expert, column, column);
    const int64_t group = p.from.GroupOf(expert, column);
    int64_t place = 0;
    for (int64_t other = 0; other < k; ++other)
      place += p.from.GroupOf(expert, other) < group + (other < column);
    p.PlaceColumn(expert, column, place);
  });
}

__global__ void __launch_bounds__(kThreads) PackingKernel(const Packing p) {
  ForEachIndex(p.tile_rows(), [&](int64_t i) { p.PackTileRow(i); });
}

}  // namespace

Status RunPacking(const Packing& p) {
  const auto launch = [&](void (*kernel)(Packing), int64_t threads) {
    return Launch(p.device, kernel, GridFor(DivideUp(threads, kThreads)),
                  kThreads, p);
  };
  if (p.to.is_irregular)
    INFINI_OPS_RETURN_IF_ERROR(launch(OrderKernel, p.to.experts * p.from.k));
  return p.to.n > 0 ? launch(PackingKernel, p.tile_rows()) : Status();
}

}  // namespace infini::ops::gpu
