#include "platforms/portable/copy.h"

#include <algorithm>
#include <cstdlib>

#include "hwy/cache_control.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/tile.h"

namespace infini::ops::cpu {
namespace {

void CopyInOrder(const CopyJob& job, Stores stores) {
  const Loop& loop = job.plan->loop;
  ParallelForElements(loop.size(), [&](int64_t begin, int64_t end) {
    const Offsets& strides = loop.inner().strides;
    const View1D to{static_cast<char*>(job.to), strides[0], job.plan->to};
    const View1D from{static_cast<char*>(job.from), strides[1], job.plan->from};
    ForEachRun(
        loop.axes(), begin, end, [=](const Offsets& offsets, int64_t length) {
          Convert({from.data + offsets[1], from.stride, from.dtype},
                  {to.data + offsets[0], to.stride, to.dtype}, length, stores);
        });
    if (stores == Stores::kStreamed) hwy::FlushStream();
  });
}

// Both tensors are walked along their contiguous axes: `rows` for the source,
// and `columns` for the output.
void CopyTile(const CopyPlan& plan, char* to, char* from, Axis rows,
              const Axis& columns) {
  if (rows.strides[1] < 0) {  // A tile reads forwards.
    to += (rows.size - 1) * rows.strides[0];
    from += (rows.size - 1) * rows.strides[1];
    rows.strides[0] = -rows.strides[0];
  }
  Tile tile({from, columns.strides[1], plan.from}, rows.size, columns.size);
  for (int64_t i = 0; i < rows.size; ++i) {
    const View1D row{to + i * rows.strides[0], columns.strides[0], plan.to};
    PrefetchRun(row.From(columns.size).data, columns.size * SizeOf(plan.to));
    Convert(tile.Row(i), row, columns.size);
  }
}

// For a source that is contiguous along another axis than the output.
void CopyInTiles(const CopyJob& job, size_t source_axis) {
  const Span<Axis> axes = job.plan->loop.axes();
  const Axis& columns = job.plan->loop.inner();
  SmallVector<Axis, Tensor::kMaxRank> rows;
  rows.push_back(axes[source_axis]);
  for (size_t i = 1; i < axes.size(); ++i) {
    if (i != source_axis) rows.push_back(axes[i]);
  }
  const int64_t height = Tile::kColumnBytes / SizeOf(job.plan->from);
  constexpr int64_t kWidth = Tile::kColumns;
  ParallelFor(
      job.plan->loop.size() / columns.size, columns.size,
      [&](int64_t begin, int64_t end) {
        ForEachRun(rows, begin, end, [&](const Offsets& first, int64_t count) {
          for (int64_t top = 0; top < count; top += height) {
            for (int64_t left = 0; left < columns.size; left += kWidth) {
              const auto corner = [&](void* data, int i) {
                return static_cast<char*>(data) + first[i] +
                       top * rows[0].strides[i] + left * columns.strides[i];
              };
              CopyTile(
                  *job.plan, corner(job.to, 0), corner(job.from, 1),
                  {std::min(height, count - top), rows[0].strides},
                  {std::min(kWidth, columns.size - left), columns.strides});
            }
          }
        });
      });
}

}  // namespace

Status RunCopies(Span<CopyJob> jobs) {
  for (const CopyJob& job : jobs) {
    const CopyPlan& plan = *job.plan;
    if (plan.loop.size() == 0) continue;
    const Span<Axis> axes = plan.loop.axes();
    const Axis* along_source =
        std::find_if(axes.begin(), axes.end(), [&](const Axis& axis) {
          return std::abs(axis.strides[1]) == SizeOf(plan.from);
        });
    const int64_t source_stride = plan.loop.inner().strides[1];
    if (along_source != axes.end() && std::abs(source_stride) >= kCacheLine) {
      CopyInTiles(job, along_source - axes.begin());
    } else {
      const int64_t read = source_stride ? SizeOf(plan.from) : 0;
      CopyInOrder(job, StoresFor(plan.loop.size() * (read + SizeOf(plan.to)),
                                 job.to == job.from));
    }
  }
  return {};
}

}  // namespace infini::ops::cpu
