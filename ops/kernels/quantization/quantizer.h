// A Quantization as kernels see it.

#ifndef INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZER_H_
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZER_H_

#include <array>
#include <cstdint>

#include "ops/kernels/quantization/quantization.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/float8.h"
#include "platforms/portable/loop.h"

namespace infini::ops {

// As integers, these compare as the sizes do, and put NaN above all.
inline constexpr int32_t kSizeBits = 0x7FFFFFFF;

struct Quantizer {
  enum Operand { kOut, kInput, kScaleOut, kScale };

  explicit Quantizer(const Quantization& call)
      : input(View1D::Along(call.input)),
        out(View1D::Along(call.out)),
        bound(static_cast<const char*>(call.scale_ub.data())),
        width(call.input.size(-1)),
        has_scale(call.scale.defined()) {}

  static Loop RowsOf(const Quantization& call) {
    const int last = call.input.rank() - 1;
    const Tensor out = WithSize(call.out, last, 1);
    const Tensor input = WithSize(call.input, last, 1);
    return Loop(std::array{&out, &input, &call.scale_out, &call.scale});
  }

  static std::array<void*, 4> DataOf(const Quantization& call) {
    return {call.out.data(), call.input.data(), call.scale_out.data(),
            call.scale.data()};
  }

  static constexpr Float8Format format() {
    return Float8Format::Saturating(DataType::kFloat8E4M3);
  }

  // NaN stays NaN.
  INFINI_OPS_HOST_DEVICE float ScaleFor(int32_t largest_bits) const {
    float largest = BitCast<float>(largest_bits);
    if (out.dtype == DataType::kInt8) return largest / kLargestInt8;
    if (bound && ReadAt<float>(bound) < largest) largest = ReadAt<float>(bound);
    const float scale = largest / kLargestFloat8;
    return scale < kLeastFloat8Scale ? kLeastFloat8Scale : scale;
  }

  View1D input, out;  // Of the first row.
  const char* bound;
  int64_t width;
  bool has_scale;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZER_H_
