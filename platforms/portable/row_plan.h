// What the row-wise launchers of all backends share. See rowwise.h.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_ROW_PLAN_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_ROW_PLAN_H_

#include <array>
#include <cstdint>

#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/row_loads.h"
#include "platforms/portable/view1d.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// How many GPU kernels a program's speed is worth.
enum class RowTuning {
  kNone,  // One, for any row.
  kLean,  // That, and those for half types in whole, aligned packs.
  // Those, and several blocks for each of a few long rows. That would change
  // the order of a sum, so the program has none.
  kLeanWithoutSums,
  kUsual,     // One for each kind of row.
  kLongRows,  // Those, and several blocks for a row as long as a vocabulary.
};

// The places of the operands that have a part in each row. The load's follow
// the input, then come the store's, and then any parameters that vary by row.
struct RowOperand {
  enum {
    kOut,
    kInput,
    kSecond,
    kResidualOut,
    kResidual = kSecond,
    kPosition = kSecond,
  };
};

// A weight, a bias and a gate.
inline constexpr int kMaxRowParameters = 3;

// A weight of 1, or a bias that changes nothing, not even -0.
constexpr float LeftOutValue(int parameter) {
  return parameter == 0 ? 1.0f : -0.0f;
}

// None is null. Those that are left out are undefined.
struct RowTensors {
  std::array<const Tensor*, kMaxOperands> operands;
  std::array<const Tensor*, kMaxRowParameters> parameters;
};

// One row of each. Those that are left out have null data.
struct RowViews {
  constexpr const View1D& out() const { return operands[RowOperand::kOut]; }
  constexpr const View1D& input() const { return operands[RowOperand::kInput]; }
  constexpr const View1D& second() const {
    return operands[RowOperand::kSecond];
  }
  constexpr const View1D& residual() const {
    return operands[RowOperand::kResidual];
  }
  constexpr const View1D& residual_out() const {
    return operands[RowOperand::kResidualOut];
  }

  int64_t width;
  int64_t visible;  // How many columns a causal row has. May be negative.
  View1D operands[kMaxOperands];
  View1D parameters[kMaxRowParameters];
};

// For a plan in which each `size` columns of `tensor` are a row. A call passes
// the tensor itself, whose first row starts and steps as its first group does.
Tensor InGroups(const Tensor& tensor, int64_t size);

class RowPlan {
 public:
  template <class Traits>
  static RowPlan For(const RowTensors& tensors, int dim) {
    const int leader =
        Traits::kAnyInput ? RowOperand::kOut : RowOperand::kInput;
    return {tensors, dim, Traits::kCausal, tensors.operands[leader]->dtype()};
  }

  const Loop& rows() const { return rows_; }
  int64_t width() const { return width_; }
  // Of a row once it is loaded, unless the load widens it.
  DataType dtype() const { return dtype_; }

  // Whether the dimensions after the rows' own make many rows lie side by side,
  // so that a kernel should take neighbouring rows together.
  bool side_by_side() const { return side_by_side_; }

  template <int kOperands>
  RowViews FirstRow(const RowTensors& tensors) const {
    RowViews first{width_, first_visible_, {}, {}};
    for (int p = 0; p < kMaxRowParameters; ++p)
      first.parameters[p] = View1D::Along(*tensors.parameters[p]);
    for (int i = 0; i < kOperands; ++i)
      first.operands[i] = View1D::Along(*tensors.operands[i], dim_);
    return first;
  }

 private:
  RowPlan(const RowTensors& tensors, int dim, bool causal, DataType dtype);

  int dim_;  // From the end.
  DataType dtype_;
  int64_t width_;
  int64_t first_visible_;
  bool side_by_side_;
  Loop rows_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ROW_PLAN_H_
