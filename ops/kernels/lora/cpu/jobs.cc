#include "ops/kernels/lora/cpu/jobs.h"

#include <algorithm>
#include <utility>

#include "platforms/portable/arrays.h"

namespace infini::ops::cpu {

StatusOr<Span<AdapterJob>> JobsOf(const Tensor& mapping, Scratch& scratch) {
  const int64_t size = mapping.size(0);
  const int64_t bytes = size * (sizeof(int64_t) + sizeof(AdapterJob));
  auto* const tokens = reinterpret_cast<int64_t*>(scratch.Reserve(bytes));
  if (!tokens) return OutOfMemory(bytes);
  auto* const jobs = reinterpret_cast<AdapterJob*>(tokens + size);

  const View1D adapters = View1D::Along(mapping);
  int64_t* end = tokens;
  for (int64_t token = 0; token < size; ++token) {
    if (IndexAt(adapters, token) >= 0) *end++ = token;
  }
  std::sort(tokens, end, [&](int64_t a, int64_t b) {
    return std::pair(IndexAt(adapters, a), a) <
           std::pair(IndexAt(adapters, b), b);
  });

  int64_t count = 0;
  for (const int64_t* token = tokens; token != end; ++token) {
    const int64_t adapter = IndexAt(adapters, *token);
    if (count == 0 || jobs[count - 1].adapter != adapter ||
        jobs[count - 1].count == AdapterJob::kMostTokens)
      jobs[count++] = {adapter, token, 0};
    ++jobs[count - 1].count;
  }
  return Span<AdapterJob>(jobs, count);
}

int64_t CostOf(Span<AdapterJob> jobs) {
  constexpr int64_t kOfWeights = 8;
  int64_t cost = 0;
  for (const AdapterJob& job : jobs) cost += job.count + kOfWeights;
  return cost;
}

}  // namespace infini::ops::cpu
