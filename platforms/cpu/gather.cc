#include "platforms/portable/gather.h"

#include <array>
#include <cstdint>

#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"
#include "platforms/portable/arrays.h"

namespace infini::ops::cpu {

namespace {

// Asks for each copy's start, and makes the copy a few later: the processor
// does not foresee a jump to another row.
class CopyQueue {
 public:
  CopyQueue(int64_t from_stride, int64_t to_stride, DataType dtype)
      : from_stride_(from_stride), to_stride_(to_stride), dtype_(dtype) {}

  ~CopyQueue() {
    for (size_t i = 0; i < copies_.size(); ++i) MakeOldest();
  }

  void Add(char* from, char* to, int64_t count) {
    // Into the first-level cache: PrefetchRun stops short of it.
    for (int line = 0; line < 4; ++line) {
      __builtin_prefetch(from + line * kCacheLine);
      __builtin_prefetch(to + line * kCacheLine, 1);
    }
    Copy& place = MakeOldest();
    place = {from, to, count};
  }

 private:
  struct Copy {
    char* from;
    char* to;
    int64_t count;
  };

  // Returns its place, which is then free.
  Copy& MakeOldest() {
    Copy& copy = copies_[made_++ % copies_.size()];
    Convert({copy.from, from_stride_, dtype_}, {copy.to, to_stride_, dtype_},
            copy.count);
    return copy;
  }

  int64_t from_stride_, to_stride_;
  DataType dtype_;
  std::array<Copy, 4> copies_ = {};
  size_t made_ = 0;
};

// Moves the elements from `begin` to `end` of the plan's loop.
void MoveSome(const GatherPlan& plan, bool reads, const GatherPlan::Data& data,
              int64_t begin, int64_t end) {
  const Offsets& strides = plan.loop.inner().strides;
  CopyQueue copies(strides[reads ? GatherPlan::kTable : GatherPlan::kRows],
                   strides[reads ? GatherPlan::kRows : GatherPlan::kTable],
                   plan.dtype);
  const auto move_run = [&](const Offsets& offsets, int64_t length) {
    // A run is part of one row, unless the rows lie column by column.
    const int64_t count = strides[GatherPlan::kIndexes] == 0 ? length : 1;
    for (int64_t done = 0; done < length; done += count) {
      const auto at = [&](int i) {
        return static_cast<char*>(data[i]) + offsets[i] + done * strides[i];
      };
      char* const row = at(GatherPlan::kRows);
      const int64_t index = IndexAt(at(GatherPlan::kIndexes), plan.index_dtype);
      if (0 <= index && index < plan.table_rows) {
        char* const entry = at(GatherPlan::kTable) + index * plan.table_stride;
        reads ? copies.Add(entry, row, count) : copies.Add(row, entry, count);
      } else if (char zero[8] = {}; reads) {
        Convert({zero, 0, plan.dtype},
                {row, strides[GatherPlan::kRows], plan.dtype}, count);
      }
    }
  };
  ForEachRun(plan.loop.axes(), begin, end, move_run);
}

}  // namespace

Status MoveRows(const GatherPlan& plan, Direction direction,
                const GatherPlan::Data& data) {
  const bool reads = direction == Direction::kFromTable;
  const auto move = [&](int64_t begin, int64_t end) {
    MoveSome(plan, reads, data, begin, end);
  };
  // Two threads must not write one row of the table.
  reads ? ParallelForElements(plan.loop.size(), move)
        : move(0, plan.loop.size());
  return {};
}

}  // namespace infini::ops::cpu
