// Copies of matrices that lie side by side in their output, as those of `cat`
// do. One pass writes it in order. Apart, they would each write part of the
// sectors where they meet, which the memory must then read too.

#ifndef INFINI_OPS_PLATFORMS_GPU_JOINED_COPIES_CUH_
#define INFINI_OPS_PLATFORMS_GPU_JOINED_COPIES_CUH_

#include <cstdint>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/spread_tasks.cuh"
#include "platforms/portable/copy.h"

namespace infini::ops::gpu {

template <class Word>
struct JoinWords {
  // From null, kColumn counts the bytes before a column, and kRow the rows.
  enum Operand { kOut, kColumn, kRow, kOperands };
  static constexpr int kUnroll = 4;

  struct Source {
    const char* data;
    int64_t row_stride;
  };

  // Returns the top of the column.
  INFINI_OPS_INLINE Source Prepare(const Addresses<kOperands>& at) const {
    const auto column = reinterpret_cast<intptr_t>(at[kColumn]);
    Source source = sources[0];
    int64_t start = 0;
#pragma unroll
    for (int i = 1; i < kCopiesPerLaunch; ++i) {
      if (column < ends[i - 1]) break;
      source = sources[i];
      start = ends[i - 1];
    }
    return {source.data + (column - start), source.row_stride};
  }

  INFINI_OPS_INLINE Word Load(const Addresses<kOperands>& at,
                              Source column) const {
    const auto row = reinterpret_cast<intptr_t>(at[kRow]);
    return *reinterpret_cast<const Word*>(column.data +
                                          row * column.row_stride);
  }

  INFINI_OPS_INLINE void Store(const Addresses<kOperands>& at, Word word,
                               Source) const {
    *reinterpret_cast<Word*>(at[kOut]) = word;
  }

  Source sources[kCopiesPerLaunch];
  int64_t ends[kCopiesPerLaunch];  // In a row of the output, in bytes.
};

inline bool AreSideBySide(Span<CopyJob> jobs) {
  if (jobs.size() < 2 || jobs.size() > kCopiesPerLaunch) return false;
  const CopyPlan& first = *jobs[0].plan;
  const int64_t size = SizeOf(first.to);
  const char* next = static_cast<char*>(jobs[0].to);
  for (const CopyJob& job : jobs) {
    const CopyPlan& plan = *job.plan;
    const Span<Axis> axes = plan.loop.axes();
    const bool fits = job.to == next && plan.to == first.to &&
                      plan.from == first.to && plan.loop.size() > 0 &&
                      axes.size() == 2 && axes[0].strides[0] == size &&
                      axes[0].strides[1] == size &&
                      axes[1].size == first.loop.axes()[1].size &&
                      axes[1].strides[0] == first.loop.axes()[1].strides[0];
    if (!fits) return false;
    next += axes[0].size * size;
  }
  return true;
}

// For jobs that are side by side. Packs are faster than one pass.
inline bool AreMostlyInPacks(Span<CopyJob> jobs) {
  int64_t lead = 0;  // Of the bytes in packs over the others, in a row.
  for (const CopyJob& job : jobs) {
    const Span<Axis> axes = job.plan->loop.axes();
    const int64_t bytes = axes[0].size * axes[0].strides[0];
    const int64_t offsets = reinterpret_cast<intptr_t>(job.to) |
                            reinterpret_cast<intptr_t>(job.from) | bytes |
                            axes[1].strides[0] | axes[1].strides[1];
    lead += offsets % kPackBytes == 0 ? bytes : -bytes;
  }
  return lead > 0;
}

// The jobs are side by side, and their elements have the size of `Word`.
template <class Word>
Status RunJoined(Span<CopyJob> jobs) {
  JoinWords<Word> task = {};
  int64_t width = 0;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Span<Axis> axes = jobs[i].plan->loop.axes();
    task.sources[i] = {static_cast<char*>(jobs[i].from), axes[1].strides[1]};
    task.ends[i] = (width += axes[0].size) * sizeof(Word);
  }
  const Axis& rows = jobs[0].plan->loop.axes()[1];
  const Piece whole{{static_cast<char*>(jobs[0].to)},
                    /*rank=*/2,
                    {{width, {sizeof(Word), sizeof(Word), 0}},
                     {rows.size, {rows.strides[0], 0, 1}}}};
  return SplitPiece(whole, [&](const Piece& piece) {
    const int device = jobs[0].plan->device;
    return piece.rank == 2 ? LaunchSpread(device, task, piece, /*axis=*/1)
                           : LaunchTask(device, task, piece);
  });
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_JOINED_COPIES_CUH_
