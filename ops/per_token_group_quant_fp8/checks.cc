#include <cstdint>
#include <limits>

#include "infini/ops/per_token_group_quant_fp8.h"
#include "infini/ops/runtime/checks.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {
namespace {

Status CheckLayoutOfScales(const PerTokenGroupQuantFp8::Args& args) {
  if (!args.column_major_scales) {
    if (!args.tma_aligned_scales) return {};
    return InvalidArgument("`tma_aligned_scales` needs `column_major_scales`");
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("x", args.x, 2));
  const Tensor& scales = args.out_s;
  const Tensor::Strides strides = {
      1, RoundUp(args.x.size(-2), args.tma_aligned_scales ? 4 : 1)};
  if (!scales.defined()) {
    return InvalidArgument(
        "`column_major_scales` needs an `out_s` whose strides end in ", strides,
        ", since outputs are allocated row-major");
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("out_s", scales, args.x.rank()));
  for (const int dim : {-2, -1}) {
    if (scales.numel() > 0 && scales.size(dim) > 1 &&
        scales.stride(dim) != strides[dim + 2]) {
      return InvalidArgument("`out_s` must have strides that end in ", strides,
                             " for `column_major_scales`, got ",
                             scales.strides());
    }
  }
  return {};
}

}  // namespace

StatusOr<PerTokenGroupQuantFp8::Outputs> PerTokenGroupQuantFp8::Check(
    const Args& args) {
  using Limits = std::numeric_limits<float>;
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("x", args.x, 1));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("group_size", args.group_size, 1, INT32_MAX));
  if (args.x.size(-1) % args.group_size != 0) {
    return InvalidArgument("`group_size` must divide the last size of `x`, ",
                           args.x.size(-1), "; got ", args.group_size);
  }
  // A group of zeros would be divided by 0.
  if (!(Limits::min() <= args.eps && args.eps <= Limits::max())) {
    return InvalidArgument("`eps` must be a positive, normal float32, got ",
                           args.eps);
  }
  if (args.dtype && *args.dtype != DataType::kFloat8E4M3)
    return InvalidType("`dtype` must be float8_e4m3fn, got ", *args.dtype);
  INFINI_OPS_RETURN_IF_ERROR(CheckLayoutOfScales(args));
  return OutputsOf(args, DataType::kFloat8E4M3, DataType::kFloat32);
}

}  // namespace infini::ops
