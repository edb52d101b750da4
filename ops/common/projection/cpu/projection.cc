#include "ops/common/projection/projection.h"

#include <vector>

#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/common/projection/cpu/projection.cc"
#include "hwy/foreach_target.h"
#include "ops/common/projection/cpu/task-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Neighbouring blocks of one expert share a job. The thread keeps the memory.
Span<Job> JobsOf(const Routing& routing) {
  thread_local std::vector<Job> jobs;
  jobs.clear();
  const int64_t slots = routing.UsedSlots();
  for (int64_t slot = 0; slot < slots; ++slot) {
    const int64_t expert = routing.ExpertOf(slot / routing.block_size);
    const int64_t row = routing.RowOf(slot);
    if (expert < 0 || row < 0) continue;
    if (jobs.empty() || jobs.back().expert != expert ||
        jobs.back().count == kMostRows)
      jobs.push_back({expert, 0, {}});
    jobs.back().rows[jobs.back().count++] = row;
  }
  return jobs;
}

template <class Dot>
Status ProjectWith(const Projection& p) {
  const Span<Job> jobs = JobsOf(p.routing);
  // Few rows take little to prepare, so narrow ranges can even out the threads.
  const int64_t width = kMostColumns / (p.routing.rows <= 64 ? 4 : 1);
  const int64_t ranges = DivideUp(p.columns, width);
  Arena sizes;
  ProjectionTask<Dot>(p, sizes);
  return RunTasks(jobs.size() * ranges,
                  1.0 * p.routing.rows * p.columns * (p.depth / 4 + 1),
                  sizes.bytes(), [&](int64_t task, Arena arena) HWY_ATTR {
                    const int64_t left = task % ranges * width;
                    ProjectionTask<Dot>(p, arena).Run(
                        jobs[task / ranges], left,
                        std::min(width, p.columns - left));
                  });
}

DataType DotTypeOf(const Projection& p) {
  const DataType weights = p.weights.first.first.dtype;
  const DataType input = p.input.first.dtype;
  if (kHalves.contains(weights)) return weights;
  // bfloat16 holds every int8 and float8. Packed weights round to the input's
  // dtype.
  const bool fits = SizeOf(input) == 1 || input == DataType::kBFloat16;
  return fits && HasBFloat16Dot() ? DataType::kBFloat16 : DataType::kFloat32;
}

Status Project(const Projection& p) {
  return VisitDot(DotTypeOf(p), [&](auto dot) HWY_ATTR -> Status {
    using Dot = decltype(dot);
    if constexpr (std::is_same_v<typename Dot::Sum, float>)
      return ProjectWith<Dot>(p);
    return {};
  });
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

Status Project(const Projection& projection, const Config&) {
  if (projection.whole_out->numel() == 0) return {};
  INFINI_OPS_RETURN_IF_ERROR(projection.ClearIfRouted(RunCopies));
#define INFINI_OPS_IN_TARGET(space) space::Project(projection)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
