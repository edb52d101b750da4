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

}  // namespace infini::ops
