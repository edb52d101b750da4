#ifndef INFINI_OPS_OPS_KERNELS_ROPE_CHECKS_H_
#define INFINI_OPS_OPS_KERNELS_ROPE_CHECKS_H_

#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

Status CheckCosSinCache(const Tensor& table, int64_t head_size);

// Checks `mrope_section` and `mrope_interleaved`, and that the positions, which
// are called `name`, suit them. `table` has passed its own check.
Status CheckMrope(std::string_view name, const Tensor& positions,
                  const Tensor& table, const Integers& section,
                  bool interleaved);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ROPE_CHECKS_H_
