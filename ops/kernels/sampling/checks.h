#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_CHECKS_H_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_CHECKS_H_

#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/operand.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops {

// Checks that a setting is left out, one value, or one for each of `count`.
Status CheckOneOrEach(std::string_view name, const Operand& operand,
                      int64_t count);

// Reads such a setting for a row, on the CPU.
double SettingOf(const Operand& operand, int64_t row);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_CHECKS_H_
