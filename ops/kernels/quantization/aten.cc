#include "ops/kernels/quantization/fused.h"
#include "ops/kernels/quantization/quantization.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {
namespace {

Value ScalesOf(const Quantization& call, const Value& x) {
  const Value rows =
      call.is_per_tensor ? Where(x == x, x, 0)("reshape", Integers{-1}) : x;
  // The padding gives a row of no elements a largest one.
  Value largest =
      rows("abs")("constant_pad_nd", Integers{0, 1})("amax", kLast, true);
  // On a GPU, torch would multiply by the inverse of a number.
  const auto over = [&](float divisor) {
    return largest / x("new_full", Integers(), divisor);
  };
  if (call.dtype == DataType::kInt8) return over(kLargestInt8);
  if (call.scale_ub.defined()) {
    const Value bound = Call("reshape", call.scale_ub, Integers());
    largest = Where(~(bound < largest), largest, bound);
  }
  return over(kLargestFloat8)("clamp_min", kLeastFloat8Scale);
}

// `x` has a row for each scale.
Status Quantize(const Quantization& call, const Value& x) {
  const Value scale = !call.scale.defined() ? ScalesOf(call, x)
                      : call.scale.numel() == 1
                          ? Call("reshape", call.scale, Integers())
                          : Value(call.scale);
  INFINI_OPS_RETURN_IF_ERROR(Write(
      call.scale_out,
      call.scale.defined() ? scale : scale("reshape", call.scale_out.shape())));
  const Value scaled = (x / scale)("reshape", call.out.shape());
  return Write(call.out,
               call.dtype == DataType::kInt8
                   ? scaled("nan_to_num")("round")("clamp", -128, 127)
                   : scaled("clamp", -kLargestFloat8, kLargestFloat8));
}

}  // namespace

Status QuantizeRows(const Quantization& call) {
  return Quantize(call, Wide(call.input));
}

Status QuantizeResults(const Quantization& call, const Value& results) {
  const int64_t groups = call.scale_out.size(-1);
  if (groups == 0) return {};
  if (groups == 1) return Quantize(call, results);
  return Quantize(call,
                  results("reshape", Integers{call.scale_out.numel(),
                                              call.out.size(-1) / groups}));
}

}  // namespace infini::ops::aten
