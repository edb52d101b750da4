#include "ops/kernels/grouped_gemm/grouped_gemm.h"

#include <algorithm>

#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/grouped_gemm/cpu/grouped_gemm.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/grouped_gemm/cpu/task-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Calls `visit(job, expert, place, row)` for each row, and returns how many
// jobs there are. Neighbouring blocks of one expert share a job.
template <class Visit>
int64_t ForEachRow(const RowMap& row_map, Visit visit) {
  int64_t jobs = 0, place = 0, last_expert = -1;
  const int64_t slots = row_map.UsedSlots();
  for (int64_t slot = 0; slot < slots; ++slot) {
    const int64_t expert = row_map.ExpertOf(slot / row_map.block_size);
    const int64_t row = row_map.RowOf(slot);
    if (expert < 0 || row < 0) continue;
    if (expert != last_expert || place == kMostRows) {
      ++jobs;
      place = 0;
      last_expert = expert;
    }
    visit(jobs - 1, expert, place++, row);
  }
  return jobs;
}

StatusOr<Span<Job>> JobsOf(const RowMap& row_map, Scratch& scratch) {
  const int64_t count = ForEachRow(row_map, [](auto...) {});
  const int64_t bytes = count * sizeof(Job);
  Job* const jobs = reinterpret_cast<Job*>(scratch.Reserve(bytes));
  if (!jobs) return OutOfMemory(bytes);
  ForEachRow(row_map,
             [&](int64_t job, int64_t expert, int64_t place, int64_t row) {
               jobs[job].expert = expert;
               jobs[job].count = place + 1;
               jobs[job].rows[place] = row;
             });
  return Span<Job>(jobs, count);
}

template <class Dot>
Status RunWithDot(const GroupedGemm& p) {
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  Scratch scratch(Scratch::kOfCall);
  INFINI_OPS_ASSIGN_OR_RETURN(jobs, JobsOf(p.row_map, scratch));
  // Few rows take little to prepare, so narrow ranges can even out the threads.
  const int64_t width = kMostColumns / (p.row_map.rows <= 64 ? 4 : 1);
  const int64_t ranges = DivideUp(p.n, width);
  Arena sizes;
  GroupedGemmTask<Dot>(p, sizes);
  return RunTasks(jobs.size() * ranges,
                  1.0 * p.row_map.rows * p.n * (p.k / 4 + 1), sizes.bytes(),
                  [&](int64_t task, Arena arena) HWY_ATTR {
                    const int64_t left = task % ranges * width;
                    GroupedGemmTask<Dot>(p, arena).Run(
                        jobs[task / ranges], left, std::min(width, p.n - left));
                  });
}

DataType DotTypeOf(const GroupedGemm& p) {
  const DataType weights = p.weights.first.first.dtype;
  const DataType input = p.input.first.dtype;
  if (kHalves.contains(weights)) return weights;
  // bfloat16 holds every float8. Packed weights round to the input's dtype.
  const bool fits = IsFloat8(input) || input == DataType::kBFloat16;
  return fits && HasBFloat16Dot() ? DataType::kBFloat16 : DataType::kFloat32;
}

Status RunGroupedGemm(const GroupedGemm& p) {
  return VisitDot(DotTypeOf(p), [&](auto dot) HWY_ATTR -> Status {
    using Dot = decltype(dot);
    if constexpr (std::is_same_v<typename Dot::Sum, float>)
      return RunWithDot<Dot>(p);
    return {};
  });
}

bool IsInt8(const GroupedGemm& p) {
  return p.input.first.dtype == DataType::kInt8;
}

Status RunInt8Gemm(const GroupedGemm& p) {
#if HWY_TARGET == HWY_AVX3
  if (HasVnni()) return RunWithDot<VnniDot>(p);
#endif
  return RunWithDot<Int16Dot>(p);
}

constexpr KernelEntry<GroupedGemm> kKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing},
    {"int8_gemm", kAnyVariant, IsInt8, NoWorkspace, RunInt8Gemm},
    {"grouped_gemm", kAnyVariant, AnyProblem, NoWorkspace, RunGroupedGemm},
};

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

KernelTable<GroupedGemm> GroupedGemmKernels() {
#define INFINI_OPS_IN_TARGET(space) space::kKernels
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
