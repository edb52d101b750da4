// The options that all attention operators read alike.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_OPTIONS_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_OPTIONS_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops {

inline double ScaleOr(std::optional<double> scale, int64_t head_size) {
  return scale ? *scale : 1 / std::sqrt(std::max<int64_t>(head_size, 1));
}

inline Status CheckScale(std::string_view name, std::optional<double> scale,
                         DataType dtype) {
  if (!scale) return {};
  if (std::isfinite(*scale)) return CheckFactor(name, *scale, dtype);
  return InvalidArgument("`", name, "` must be finite, got ", *scale);
}

inline Status CheckNoDropout(double dropout_p) {
  if (dropout_p == 0) return {};
  return Failure(
      StatusCode::kUnimplemented,
      "`dropout_p` must be 0, since the library is for inference; got ",
      dropout_p);
}

inline Status CheckNeeds(std::string_view name, const Tensor& tensor,
                         std::string_view needed_name, const Tensor& needed) {
  if (!tensor.defined() || needed.defined()) return {};
  return InvalidArgument("`", name, "` needs `", needed_name, "`, got none");
}

// Checks that each of the `kv_heads` of tensor `name` serves as many `heads`.
inline Status CheckGroups(std::string_view name, int64_t kv_heads,
                          int64_t heads) {
  if (kv_heads > 0 ? heads % kv_heads == 0 : heads == 0) return {};
  return InvalidArgument("`", name,
                         "` must have a number of heads that divides ", heads,
                         ", got ", kv_heads);
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_OPTIONS_H_
