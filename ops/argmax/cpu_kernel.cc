#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <mutex>

#include "ops/argmax/loops.h"
#include "ops/argmax/search-inl.h"
#include "platforms/cpu/parallel.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/loop.h"

INFINI_OPS_BEGIN_KERNEL

class ArgmaxKernel final : public Kernel<Argmax> {
 public:
  explicit ArgmaxKernel(const Args& args)
      : dtype_(args.input.dtype()),
        rows_(LoopOverRows(args)),
        row_(LoopAlongRow(args)) {
    const bool is_wide = SizeOf(dtype_) == 8;
    search_run_ = is_wide ? &SearchRun<int64_t> : &SearchRun<int32_t>;
    if (SuitsLanes())
      in_lanes_ = is_wide ? &SearchInLanes<int64_t> : &SearchInLanes<int32_t>;
  }

  Status Run(const Args& args) const override {
    char* const input = static_cast<char*>(args.input.data());
    char* const out = static_cast<char*>(args.out.data());
    if (rows_.size() == 1) {
      WriteAt(out, SearchOnThreads(input).index);
      return {};
    }
    const Offsets& strides = rows_.inner().strides;
    ParallelFor(rows_.size(), row_.size(), [&](int64_t begin, int64_t end) {
      ForEachRun(rows_.axes(), begin, end,
                 [&](const Offsets& at, int64_t rows) {
                   SearchRows({input + at[1], strides[1], dtype_}, rows,
                              {out + at[0], strides[0], DataType::kInt64});
                 });
    });
    return {};
  }

 private:
  // Whether many rows are short, or lie closer together than their elements.
  bool SuitsLanes() const {
    constexpr int64_t kMany = 32;
    const Axis &across = rows_.inner(), &along = row_.inner();
    return across.size >= kMany && along.size <= INT32_MAX &&
           (along.size < kMany ||
            std::abs(across.strides[1]) < std::abs(along.strides[1]));
  }

  void SearchRows(const View1D& starts, int64_t rows, const View1D& out) const {
    if (in_lanes_) {
      for (int64_t i = 0; i < rows; i += kBlock) {
        in_lanes_(starts.From(i), row_.inner().strides[1], row_.size(),
                  std::min(kBlock, rows - i), out.From(i));
      }
      return;
    }
    for (int64_t i = 0; i < rows; ++i)
      SetIndex(out, i, Search(starts.From(i).data, 0, row_.size()).index);
  }

  Best Search(char* row, int64_t begin, int64_t end) const {
    Best best;
    ForEachRun(row_.axes(), begin, end, [&](const Offsets& at, int64_t count) {
      search_run_({row + at[1], row_.inner().strides[1], dtype_}, at[0], count,
                  best);
    });
    return best;
  }

  Best SearchOnThreads(char* row) const {
    Best best;
    std::mutex mutex;
    ParallelForElements(row_.size(), [&](int64_t begin, int64_t end) {
      const Best part = Search(row, begin, end);
      const std::lock_guard lock(mutex);
      best.Merge(part);
    });
    return best;
  }

  DataType dtype_;
  Loop rows_;
  Loop row_;
  decltype(&SearchRun<int32_t>) search_run_;
  decltype(&SearchInLanes<int32_t>) in_lanes_ = nullptr;
};

INFINI_OPS_END_KERNEL
