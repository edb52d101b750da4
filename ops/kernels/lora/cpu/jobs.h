#ifndef INFINI_OPS_OPS_KERNELS_LORA_CPU_JOBS_H_
#define INFINI_OPS_OPS_KERNELS_LORA_CPU_JOBS_H_

#include <cstdint>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/cpu/tasks.h"

namespace infini::ops::cpu {

// Some tokens of one adapter, in their order.
struct AdapterJob {
  static constexpr int64_t kMostTokens = 192;  // Whole tiles of any GEMM.

  int64_t adapter;
  const int64_t* tokens;
  int64_t count;
};

// Sorts the tokens that have an adapter into jobs, which lie in `scratch`.
StatusOr<Span<AdapterJob>> JobsOf(const Tensor& mapping, Scratch& scratch);

// Returns about how many tokens take as long as the jobs, each of which also
// reads its weights.
int64_t CostOf(Span<AdapterJob> jobs);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_OPS_KERNELS_LORA_CPU_JOBS_H_
