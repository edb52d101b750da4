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
#include <cmath>
#include <cstdint>

#include "ops/kernels/quantization/quantization.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/rowwise.h"

#ifdef INFINI_OPS_GPU_ADAPTER
#include "ops/kernels/quantization/gpu/rows.cuh"
#else
#include "ops/kernels/quantization/cpu/rows-inl.h"
#endif

INFINI_OPS_BEGIN_KERNEL

// Reads `scale_ub`, whose address is null if it is left out.
INFINI_OPS_INLINE float BoundAt(const char* address) {
  return address ? ReadAt<float>(address) : INFINITY;
}

// NaN stays NaN.
template <class Rule>
INFINI_OPS_INLINE float ScaleFor(Rule rule, float largest, float bound) {
  const bool is_int8 = rule.dtype == DataType::kInt8;
  const float size = bound < largest ? bound : largest;
  const float limit = is_int8 ? +kLargestInt8 : +kLargestFloat8;
  const float least = is_int8 ? 0 : +kLeastFloat8Scale;
  const float scale = Rule::kIsExact ? size / limit : Divide(size, limit);
  return scale < least ? least : scale;
}

// Divides a row's results by its scale, and rounds them to int8 or
// float8_e4m3fn. The operands are as in Quantization.
template <class Rule>
class StoreQuantizedBy {
 public:
  struct Operands {
    std::array<const Tensor*, 2> OfRows() const { return {&scale_out, &scale}; }

    const Tensor& scale_out;
    const Tensor& scale = kNoTensor;
    const Tensor& scale_ub = kNoTensor;
    Rule rule = {};
  };

  static constexpr bool kKeepsDataType = false;

  explicit StoreQuantizedBy(const Operands& operands)
      : bound_(static_cast<const char*>(operands.scale_ub.data())),
        has_scale_(operands.scale.defined()),
        rule_(operands.rule) {}

  INFINI_OPS_INLINE void Prepare(const View1D* own) {
    given_ = BoundAt(has_scale_ ? own[1].data : bound_);
  }

  template <class Row, class Function>
  INFINI_OPS_INLINE void Write(Row& row, Function function,
                               const View1D* own) const {
    WriteScaled(row, function, own[0].data, has_scale_);
  }

 protected:
  INFINI_OPS_INLINE bool has_scale() const { return has_scale_; }

  // `scale_out` is null for a row that is past the last.
  template <class Row, class Function>
  INFINI_OPS_INLINE void WriteScaled(Row& row, Function function,
                                     char* scale_out, bool has_scale) const {
    const float largest = has_scale ? 0 : LargestSize(row, function);
    if (!scale_out) return;
    const float scale = has_scale ? given_ : ScaleFor(rule_, largest, given_);
    WriteQuantized(row, function, scale, rule_);
    if (LeadsRow(row)) WriteAt(scale_out, scale);
  }

 private:
  const char* bound_;
  float given_ = 0;  // The row's `scale`, or else `scale_ub`.
  bool has_scale_;
  Rule rule_;
};

template <DataType kDtype>
using StoreQuantized = StoreQuantizedBy<ExactRule<kDtype>>;

using StoreFusedQuantized = StoreQuantizedBy<FusedRule>;

// The same with a scale for each group of a row, which `scale_out` has along
// its last dimension.
class StoreQuantizedGroups : public StoreFusedQuantized {
 public:
  struct Operands : StoreFusedQuantized::Operands {
    int64_t group_size = 0;  // Or 0, for the whole row.
  };

  explicit StoreQuantizedGroups(const Operands& operands)
      : StoreFusedQuantized(operands), group_size_(operands.group_size) {}

  int64_t group_size() const { return group_size_; }

  template <class Row, class Function>
  INFINI_OPS_INLINE void Write(Row& row, Function function,
                               const View1D* own) const {
    // Only a whole row has a `scale`, which the compiler cannot know.
    const auto write = [&](auto& group, auto its_function, int64_t index) {
      this->WriteScaled(group, its_function,
                        index < 0 ? nullptr : own[0].From(index).data,
                        group_size_ == 0 && has_scale());
    };
    row.ForEachGroup(group_size_, function, write);
  }

 private:
  int64_t group_size_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_STORE_QUANTIZED_H_
