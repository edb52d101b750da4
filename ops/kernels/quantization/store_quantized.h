// Quantization as the store of a row-wise kernel
// (platforms/portable/rowwise.h).

#if defined(INFINI_OPS_OPS_KERNELS_QUANTIZATION_STORE_QUANTIZED_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_QUANTIZATION_STORE_QUANTIZED_H_
#undef INFINI_OPS_OPS_KERNELS_QUANTIZATION_STORE_QUANTIZED_H_
#else
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_STORE_QUANTIZED_H_
#endif

#include <array>

#include "ops/kernels/quantization/quantization.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/rowwise.h"

#ifdef INFINI_OPS_GPU_ADAPTER
#include "ops/kernels/quantization/gpu/rows.cuh"
#else
#include "ops/kernels/quantization/cpu/rows-inl.h"
#endif

INFINI_OPS_BEGIN_KERNEL

// `bound` is null, or the address of `scale_ub`. NaN stays NaN.
INFINI_OPS_INLINE float Float8Scale(float largest, const char* bound) {
  if (bound && ReadAt<float>(bound) < largest) largest = ReadAt<float>(bound);
  const float scale = largest / kLargestFloat8;
  return scale < kLeastFloat8Scale ? kLeastFloat8Scale : scale;
}

// Divides a row's results by its scale, and rounds them to int8 or
// float8_e4m3fn. The operands are as in Quantization.
template <DataType kDtype>
class StoreQuantized {
 public:
  struct Operands {
    std::array<const Tensor*, 2> OfRows() const { return {&scale_out, &scale}; }

    const Tensor& scale_out;
    const Tensor& scale = kNoTensor;
    const Tensor& scale_ub = kNoTensor;
  };

  static constexpr bool kKeepsDataType = false;

  explicit StoreQuantized(const Operands& operands)
      : bound_(static_cast<const char*>(operands.scale_ub.data())),
        has_scale_(operands.scale.defined()) {}

  template <class Row, class Function>
  INFINI_OPS_INLINE void Write(Row& row, Function function,
                               const View1D* own) const {
    char *const scale_out = own[0].data, *const given = own[1].data;
    const float largest = has_scale_ ? 0 : LargestSize(row, function);
    if (!scale_out) return;  // The row is past the last.
    const float scale = has_scale_ ? ReadAt<float>(given) : ScaleFor(largest);
    WriteQuantized<kDtype>(row, function, scale);
    if (LeadsRow(row)) WriteAt(scale_out, scale);
  }

 private:
  INFINI_OPS_INLINE float ScaleFor(float largest) const {
    return kDtype == DataType::kInt8 ? largest / kLargestInt8
                                     : Float8Scale(largest, bound_);
  }

  const char* bound_;
  bool has_scale_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_STORE_QUANTIZED_H_
