#include "ops/kernels/activation/gate_options.h"

#include <cmath>
#include <limits>

namespace infini::ops {

Status CheckSwigluOai(std::string_view prefix, double alpha, double limit) {
  if (!(std::abs(alpha) <= std::numeric_limits<float>::max()))
    return InvalidArgument("`", prefix, "alpha` must be finite, got ", alpha);
  if (!(limit > 0))
    return InvalidArgument("`", prefix, "limit` must be above 0, got ", limit);
  return {};
}

Status CheckLayerGate(std::optional<std::string_view> activation,
                      int64_t rows) {
  if (!activation) return {};
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoice("activation", *activation, {"silu", "gelu", "gelu_tanh"}));
  if (rows % 2 == 0) return {};
  return InvalidArgument(
      "with an `activation`, `weight` must have an even number of rows, got ",
      rows);
}

}  // namespace infini::ops
