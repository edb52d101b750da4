#include "infini/ops/runtime/implementations.h"

#include <string>

#include "infini/ops/runtime/batch_invariance.h"
#include "infini/ops/runtime/config.h"

namespace infini::ops::internal {

StatusOr<size_t> ChooseImplementation(Span<Candidate> candidates,
                                      Device::Type type,
                                      std::optional<int> index) {
  // This spares a kernel of a later index from being asked for its devices.
  for (const Candidate& candidate : candidates) {
    if (!candidate.check_device && candidate.device_type == type &&
        index == candidate.index)
      return &candidate - candidates.data();
  }
  std::string others, reasons;
  for (const Candidate& candidate : candidates) {
    if (!candidate.check_device) {
      if (candidate.device_type != type) continue;
    } else if (const Status status = candidate.check_device(type);
               !status.ok()) {
      if (index == candidate.index) return status;
      reasons += ", and " + status.message();
      continue;
    }
    if (!index || *index == candidate.index)
      return &candidate - candidates.data();
    others += (others.empty() ? "" : ", ") + std::to_string(candidate.index);
  }
  if (others.empty()) {
    return Failure(StatusCode::kUnimplemented, "this build has no kernel for ",
                   NameOf(type), " tensors", reasons);
  }
  return Failure(StatusCode::kUnimplemented,
                 "`implementation_index` must be one of ", others, " on ",
                 NameOf(type), ", got ", *index);
}

Status CheckInvariance(int index) {
  if (index < kAtenImplementation || !is_batch_invariant()) return {};
  return BreaksBatchInvariance(
      index == kAtenImplementation
          ? "this call would run torch's kernel, which does not promise it"
          : "this call would run a Triton kernel, which does not promise it");
}

std::vector<int> ActiveIndices(Span<Candidate> candidates, Device::Type type) {
  std::vector<int> indices;
  for (const Candidate& candidate : candidates) {
    if (candidate.check_device ? candidate.check_device(type).ok()
                               : candidate.device_type == type)
      indices.push_back(candidate.index);
  }
  return indices;
}

}  // namespace infini::ops::internal
