#include "infini/ops/per_token_group_quant_fp8.h"
#include "ops/kernels/quantization/quantization.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Compose(const PerTokenGroupQuantFp8::Args& args) {
  const Value x =
      Wide(args.x)("reshape", Integers{args.out_s.numel(), args.group_size});
  // On a GPU, torch would multiply by the inverse of a number.
  Value scale = x("abs")("amax", kLast, true)("clamp_min", args.eps) /
                x("new_full", Integers(), kLargestFloat8);
  if (args.use_ue8m0.value_or(false)) {
    scale = scale("clamp_min", kLeastUe8m0Scale);
    const Value power = (Bits(scale, DataType::kFloat32) & kExponentBits)(
        "view.dtype", DataType::kFloat32);
    scale = Where(power < scale, power + power, scale);
  }
  INFINI_OPS_RETURN_IF_ERROR(
      Write(args.out_s, scale("reshape", args.out_s.shape())));
  const Value scaled = (x / scale)("clamp", -kLargestFloat8, kLargestFloat8);
  return Write(args.out_q, scaled("reshape", args.out_q.shape()));
}

}  // namespace infini::ops::aten
