// Moves rows between a table and the places that name them by index.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_GATHER_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_GATHER_H_

#include <array>
#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/views.h"

namespace infini::ops {

struct GatherPlan {
  // The order of the loop's operands, and of the addresses in a call.
  enum Operand { kRows, kTable, kIndexes };
  using Data = std::array<void*, 3>;

  // `rows` is [..., d] and `table` is [n, d], of one dtype. `indexes` is [...].
  GatherPlan(const Tensor& rows, const Tensor& table, const Tensor& indexes)
      : loop(LoopOver(rows, WithoutDim(table, 0),
                      WithDim(indexes, indexes.rank(), 1))),
        table_rows(table.size(0)),
        table_stride(ByteStride(table, 0)),
        dtype(table.dtype()),
        index_dtype(indexes.dtype()),
        device(rows.device().index()) {}

  static Loop LoopOver(const Tensor& rows, const Tensor& row,
                       const Tensor& indexes) {
    return Loop(std::array{&rows, &row, &indexes});
  }

  Loop loop;
  int64_t table_rows;
  int64_t table_stride;
  DataType dtype;
  DataType index_dtype;
  int device;
};

enum class Direction : bool {
  kFromTable,  // An index out of range gives zeros.
  kToTable,    // It is skipped. Rows with one index must be equal.
};

namespace cpu {
Status MoveRows(const GatherPlan& plan, Direction direction,
                const GatherPlan::Data& data);
}  // namespace cpu

namespace gpu {
Status MoveRows(const GatherPlan& plan, Direction direction,
                const GatherPlan::Data& data);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_GATHER_H_
