#ifndef INFINI_OPS_RUNTIME_IMPLEMENTATIONS_H_
#define INFINI_OPS_RUNTIME_IMPLEMENTATIONS_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "infini/ops/runtime/device.h"
#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops::internal {

// A row of an operator's table of implementations, but for its `make`.
struct Candidate {
  Device::Type device_type;
  int index;
  Status (*check_device)(Device::Type);
};

// Returns the place of the one with `index`, or else of the device's first.
StatusOr<size_t> ChooseImplementation(Span<Candidate> candidates,
                                      Device::Type type,
                                      std::optional<int> index);

// Refuses all but the native kernels while batch invariance is on.
Status CheckInvariance(int index);

std::vector<int> ActiveIndices(Span<Candidate> candidates, Device::Type type);

}  // namespace infini::ops::internal

#endif  // INFINI_OPS_RUNTIME_IMPLEMENTATIONS_H_
