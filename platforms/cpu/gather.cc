#include "platforms/portable/gather.h"

#include <cstdint>
#include <cstring>

#include "infini/ops/runtime/checks.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"

namespace infini::ops::cpu {

namespace {

// Makes each copy only when the next is known, whose start it can then ask for:
// the processor does not foresee a jump to another row.
class CopyQueue {
 public:
  ~CopyQueue() { Flush(); }

  void Add(Strip from, Strip to, int64_t count) {
    // Into the first-level cache: PrefetchRun stops short of it.
    for (int line = 0; line < 4; ++line)
      __builtin_prefetch(from.data + line * kCacheLine);
    Flush();
    from_ = from, to_ = to, count_ = count;
  }

 private:
  // Rows are short enough for the dispatch in Convert to show.
  void Flush() const {
    if (count_ > 0 && from_.IsArrayOf(to_.dtype) && to_.IsArrayOf(to_.dtype)) {
      std::memcpy(to_.data, from_.data, count_ * to_.stride);
    } else {
      Convert(from_, to_, count_);
    }
  }

  Strip from_ = {};
  Strip to_ = {};
  int64_t count_ = 0;
};

}  // namespace

Status MoveRows(const GatherPlan& plan, Direction direction,
                const GatherPlan::Data& data) {
  const Offsets& strides = plan.loop.inner().strides;
  const auto move = [&](int64_t begin, int64_t end) {
    CopyQueue copies;
    ForEachRun(
        plan.loop.axes(), begin, end,
        [&](const Offsets& offsets, int64_t length) {
          // A run is part of one row, unless the rows lie column by column.
          const int64_t count = strides[GatherPlan::kIndexes] == 0 ? length : 1;
          for (int64_t done = 0; done < length; done += count) {
            const auto strip = [&](int i) {
              return Strip{static_cast<char*>(data[i]) + offsets[i], strides[i],
                           plan.dtype}
                  .From(done);
            };
            const Strip row = strip(GatherPlan::kRows);
            Strip entry = strip(GatherPlan::kTable);
            const int64_t index =
                ReadIndex(strip(GatherPlan::kIndexes).data, plan.index_dtype);
            if (0 <= index && index < plan.table_rows) {
              entry.data += index * plan.table_stride;
              direction == Direction::kFromTable
                  ? copies.Add(entry, row, count)
                  : copies.Add(row, entry, count);
            } else if (char zero[8] = {}; direction == Direction::kFromTable) {
              Convert({zero, 0, plan.dtype}, row, count);
            }
          }
        });
  };
  // Two threads must not write one row of the table.
  direction == Direction::kFromTable
      ? ParallelForElements(plan.loop.size(), move)
      : move(0, plan.loop.size());
  return {};
}

}  // namespace infini::ops::cpu
