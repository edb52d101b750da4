#include "ops/kernels/quantization/fused.h"

namespace infini::ops {

Status CheckFusedQuantization(const Quantization& call, int64_t width,
                              std::optional<int64_t> group_size) {
  if (call.dtype != DataType::kFloat8E4M3 && call.dtype != DataType::kInt8) {
    return InvalidType("`quant_dtype` must be float8_e4m3fn or int8, got ",
                       call.dtype);
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckQuantization(call));
  if (call.scale_ub.defined() && call.dtype == DataType::kInt8)
    return InvalidArgument("`scale_ub` must be left out for int8");
  if (!group_size) return {};
  if (call.scale.defined())
    return InvalidArgument("`scale` must be left out with a `group_size`");
  if (*group_size < 1 || width % *group_size != 0) {
    return InvalidArgument(
        "`group_size` must be positive and divide the last size of `out`, ",
        width, "; got ", *group_size);
  }
  return {};
}

}  // namespace infini::ops
