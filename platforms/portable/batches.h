// The leading dimensions of tensors, for a kernel that takes one or two of
// them.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_BATCHES_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_BATCHES_H_

#include <array>
#include <cstdint>
#include <optional>

#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

class Batches {
 public:
  using Offsets = std::array<int64_t, 5>;  // In bytes, for each tensor.

  struct Dimension {
    int64_t size;
    Offsets strides;
  };

  // Takes all but the last `inner_rank` dimensions, and merges those that it
  // can. The other tensors broadcast to the first, and may be undefined.
  Batches(Span<const Tensor*> tensors, int inner_rank);

  // Hands the longest dimension over to the kernel, or one of size 1 if there
  // is none. With `repeated`, it must be one along which that tensor stands
  // still.
  Dimension TakeLongest(std::optional<int> repeated = std::nullopt);

  // Calls `run(offsets)` for each index of those that are left, until one
  // fails.
  template <class Run>
  Status ForEach(Run run) const {
    int64_t count = 1;
    for (const Dimension& dimension : dimensions_) count *= dimension.size;
    for (int64_t index = 0; index < count; ++index) {
      Offsets offsets{};
      int64_t rest = index;
      for (const auto& [size, strides] : dimensions_) {
        for (size_t i = 0; i < offsets.size(); ++i)
          offsets[i] += rest % size * strides[i];
        rest /= size;
      }
      INFINI_OPS_RETURN_IF_ERROR(run(offsets));
    }
    return {};
  }

 private:
  SmallVector<Dimension, 4> dimensions_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_BATCHES_H_
