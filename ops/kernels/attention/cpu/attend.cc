#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/cpu/schedule.h"
#include "platforms/cpu/simd.h"
#include "platforms/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/attention/cpu/attend.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/attention/cpu/amx_gemms-inl.h"
#include "ops/kernels/attention/cpu/decode-inl.h"
#include "ops/kernels/attention/cpu/prefill-inl.h"
#include "ops/kernels/attention/cpu/vector_gemms-inl.h"

INFINI_OPS_BEGIN_KERNEL

// One way to run a task.
template <class Sum>
struct Worker {
  template <class Kind>
  static void Run(const Attention& attention, const AttentionTask& task,
                  const Results<Sum>& results, Arena arena) {
    Kind(attention, arena).Run(task, results);
  }

  template <class Kind>
  static Worker Of(const Attention& attention) {
    Arena sizes;
    Kind(attention, sizes);
    return {sizes.bytes(), Run<Kind>};
  }

  int64_t scratch_bytes;
  void (*run)(const Attention&, const AttentionTask&, const Results<Sum>&,
              Arena);
};

template <class Sum>
char* TakePartials(const Attention& attention, Arena& arena) {
  return arena.Take<char>(kMostTaskRows *
                          Results<Sum>::PartialBytes(attention));
}

// Sums as a few rows do, whose splits are tasks of their own.
template <class Sum>
void RunSplitsInTurn(const Attention& attention, AttentionTask task,
                     Worker<Sum> worker, Arena arena) {
  const Results<Sum> results(attention, TakePartials<Sum>(attention, arena),
                             Splits::kInTurn);
  const FixedSplits splits(task.keys);
  task.splits = splits.count();
  task.first_partial = 0;
  for (task.split = 0; task.split < task.splits; ++task.split) {
    task.keys = splits[task.split];
    worker.run(attention, task, results, arena);
  }
}

template <class Sum>
Status AttendWith(const Attention& attention, Worker<Sum> decode,
                  Worker<Sum> prefill) {
  Scratch scratch(Scratch::kOfCall);
  INFINI_OPS_ASSIGN_OR_RETURN(
      schedule,
      Schedule::For(attention, Results<Sum>::PartialBytes(attention), scratch));
  const Results<Sum> results(attention, schedule.partials(), Splits::kAtOnce);
  Arena in_turn;
  if (schedule.has_fixed_splits()) {
    decode = prefill;
    TakePartials<Sum>(attention, in_turn);
  }
  const int64_t bytes =
      in_turn.bytes() +
      std::max(decode.scratch_bytes,
               schedule.most_rows() > kSkinnyRows ? prefill.scratch_bytes : 0);
  const double elements =
      schedule.products() * (attention.head_size + attention.value_size) / 4;
  INFINI_OPS_RETURN_IF_ERROR(
      RunTasks(schedule.task_count(), elements, bytes,
               [&](int64_t index, Arena arena) HWY_ATTR {
                 const AttentionTask task = schedule.TaskAt(index);
                 if (schedule.has_fixed_splits() && task.splits == 1)
                   return RunSplitsInTurn(attention, task, prefill, arena);
                 (task.sequence_rows() > kSkinnyRows ? prefill : decode)
                     .run(attention, task, results, arena);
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

// A type that holds every query, key and value.
DataType OperandType(const Attention& attention) {
  const DataType wide = attention.compute_type();
  return wide == DataType::kFloat64 || attention.are_scaled_latents
             ? wide
             : attention.dtype;
}

template <class Dot, class Sum = typename Dot::Sum>
Worker<Sum> DecodeWorker(const Attention& attention) {
  // float8 is widened once, and not to a half type first.
  if (IsFloat8(attention.kv_dtype))
    return Worker<Sum>::template Of<Decode<WideningDot<kDataTypeOf<Sum>>>>(
        attention);
  return Worker<Sum>::template Of<Decode<Dot>>(attention);
}

template <class Dot, class Sum = typename Dot::Sum>
Worker<Sum> PrefillWorker(const Attention& attention) {
#if HWY_TARGET == HWY_AVX3 && INFINI_OPS_COMPILES_AMX
  if constexpr (std::is_same_v<Dot, PairedDot>) {
    if (HasAmx()) return Worker<Sum>::template Of<Prefill<AmxGemms>>(attention);
  }
#endif
  return Worker<Sum>::template Of<Prefill<VectorGemms<typename Dot::OnWords>>>(
      attention);
}

Status Attend(const Attention& attention) {
  return VisitDot(OperandType(attention), [&](auto dot) HWY_ATTR {
    using Dot = decltype(dot);
    return AttendWith(attention, DecodeWorker<Dot>(attention),
                      PrefillWorker<Dot>(attention));
  });
}

bool IsEmpty(const Attention& attention) { return !attention.has_results(); }

constexpr KernelEntry<Attention> kKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
    {"flash_attention", kAnyVariant, AnyProblem, NoWorkspace, Attend,
     kBatchInvariant},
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
