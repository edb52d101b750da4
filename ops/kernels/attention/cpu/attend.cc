#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/cpu/schedule.h"
#include "platforms/cpu/simd.h"
#include "platforms/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/attention/cpu/attend.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/attention/cpu/decode-inl.h"
#include "ops/kernels/attention/cpu/prefill-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <class Worker>
int64_t ScratchBytes(const Attention& attention) {
  Arena sizes;
  Worker(attention, sizes);
  return sizes.bytes();
}

template <class Dot, class Sum = typename Dot::Sum>
Status AttendWith(const Attention& attention) {
  using Many = Prefill<typename Dot::OnWords>;
  Scratch scratch(Scratch::kOfCall);
  INFINI_OPS_ASSIGN_OR_RETURN(
      schedule,
      Schedule::For(attention, Results<Sum>::PartialBytes(attention), scratch));
  const Results<Sum> results(attention, schedule.partials());
  const int64_t bytes = std::max(
      ScratchBytes<Decode<Dot>>(attention),
      schedule.most_rows() > kSkinnyRows ? ScratchBytes<Many>(attention) : 0);
  const double elements =
      schedule.products() * (attention.head_size + attention.value_size) / 4;
  INFINI_OPS_RETURN_IF_ERROR(
      RunTasks(schedule.task_count(), elements, bytes,
               [&](int64_t index, Arena arena) HWY_ATTR {
                 const AttentionTask task = schedule.TaskAt(index);
                 task.rows > kSkinnyRows
                     ? Many(attention, arena).Run(task, results)
                     : Decode<Dot>(attention, arena).Run(task, results);
               }));
  if (attention.query_starts) {
    results.Clear(0, attention.query_starts(0));
    results.Clear(attention.query_starts(attention.batch),
                  attention.query_capacity);
  }
  if (!schedule.has_splits()) return {};
  return RunTasks(schedule.task_count(), elements / 256, 0,
                  [&](int64_t index, Arena) HWY_ATTR {
                    const AttentionTask task = schedule.TaskAt(index);
                    if (task.split == 1) results.Merge(task);
                  });
}

Status Attend(const Attention& attention) {
  const bool is_wide = attention.compute_type() == DataType::kFloat64;
  return VisitDot(
      is_wide ? DataType::kFloat64 : attention.dtype,
      [&](auto dot) HWY_ATTR { return AttendWith<decltype(dot)>(attention); });
}

bool IsEmpty(const Attention& attention) { return !attention.has_results(); }

constexpr KernelEntry<Attention> kKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing},
    {"flash_attention", kAnyVariant, AnyProblem, NoWorkspace, Attend},
};

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

KernelTable<Attention> AttentionKernels() {
#define INFINI_OPS_IN_TARGET(space) space::kKernels
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
