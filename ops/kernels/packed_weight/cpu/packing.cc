#include "ops/kernels/packed_weight/packing.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "platforms/cpu/tasks.h"

namespace infini::ops::cpu {
namespace {

Status WriteOrders(const Packing& p) {
  const int64_t k = p.from.k;
  return RunTasks(
      p.to.experts, 1.0 * p.to.experts * k, k * sizeof(int32_t),
      [&](int64_t expert, Arena arena) {
        int32_t* const columns = arena.Take<int32_t>(k);
        std::iota(columns, columns + k, 0);
        std::stable_sort(columns, columns + k, [&](int32_t a, int32_t b) {
          return p.from.GroupOf(expert, a) < p.from.GroupOf(expert, b);
        });
        for (int64_t i = 0; i < k; ++i) p.PlaceColumn(expert, columns[i], i);
      });
}

}  // namespace

Status RunPacking(const Packing& p) {
  if (p.to.is_irregular) INFINI_OPS_RETURN_IF_ERROR(WriteOrders(p));
  ParallelFor(p.tile_rows(), p.to.layout.depth,
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) p.PackTileRow(i);
              });
  return {};
}

}  // namespace infini::ops::cpu
