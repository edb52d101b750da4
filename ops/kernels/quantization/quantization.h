// The arguments of each quantizing operator.

#ifndef INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZATION_H_
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZATION_H_

#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/float8.h"

namespace infini::ops {

struct Quantization {
  DataType dtype;       // int8 or float8_e4m3fn.
  const Tensor& input;  // [..., width]
  const Tensor&
      scale;  // One value or [..., 1]. Left out, each row has its own.
  const Tensor& scale_ub;  // One value, or left out.
  const Tensor& out;
  const Tensor& scale_out;     // [..., 1], or [1] if `is_per_tensor`.
  bool is_per_tensor = false;  // Whether one scale is found for all rows.
};

// As integers, these compare as the sizes do, and put NaN above all.
inline constexpr int32_t kSizeBits = 0x7FFFFFFF;
inline constexpr int32_t kExponentBits = 0x7F800000;

inline constexpr float kLargestInt8 = 127;
inline constexpr float kLargestFloat8 =
    Float8Format::Saturating(DataType::kFloat8E4M3).limit;
inline constexpr float kLeastFloat8Scale = 1 / (kLargestFloat8 * 512);
inline constexpr float kLeastUe8m0Scale = 0x1p-33f;  // 1e-10, rounded up.

// How a kernel quantizes. This divides as the reference does, bit for bit.
template <DataType kDtype>
struct ExactRule {
  static constexpr bool kIsExact = true;
  static constexpr DataType dtype = kDtype;
};

// A fusion's results already have float32's error. So a GPU multiplies them by
// the scale's inverse, in a third of the instructions.
struct FusedRule {
  static constexpr bool kIsExact = false;
  DataType dtype;
};

using ExactFloat8 = ExactRule<DataType::kFloat8E4M3>;

Status CheckQuantization(const Quantization& call);

namespace aten {
Status QuantizeRows(const Quantization& call);
}  // namespace aten

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_QUANTIZATION_H_
