#include "infini/ops/runtime/batch_invariance.h"

#include <atomic>

#include "infini/ops/runtime/environment.h"

namespace infini::ops {
namespace {

std::atomic<bool>& Switch() {
  static std::atomic<bool> is_on =
      internal::IsSwitchedOn("INFINI_OPS_BATCH_INVARIANT");
  return is_on;
}

}  // namespace

void set_batch_invariant(bool enabled) { Switch() = enabled; }

bool is_batch_invariant() { return Switch(); }

Status BreaksBatchInvariance(std::string_view reason) {
  return Failure(StatusCode::kUnimplemented, "batch invariance is on, and ",
                 reason);
}

}  // namespace infini::ops
