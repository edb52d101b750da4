// What the row-wise launchers of all backends share. See rowwise.h.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_ROW_PLAN_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_ROW_PLAN_H_

#include <cstdint>

#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/loop.h"
#include "platforms/portable/view1d.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// The base of a program, which hides the members that differ.
struct RowProgram {
  // How many values per column its Write takes: a weight, then a bias.
  static constexpr int kParameters = 0;
  // Its row is `input + residual`, rounded, which is stored in `residual_out`.
  static constexpr bool kAddsResidual = false;
  // Of [..., S, L], row i has columns 0 to L - S + i. The rest is written as 0.
  static constexpr bool kCausal = false;
  // Rows lie along any dimension, and `input` is converted to `out`'s dtype.
  static constexpr bool kAnyInput = false;
  // Rows may be as long as a vocabulary, and so worth several GPU blocks.
  static constexpr bool kLongRows = false;
  // Whether its speed is worth compiling a GPU kernel for each kind of row.
  static constexpr bool kTuned = true;
};

struct RowOperands {
  const Tensor& out;
  const Tensor& input;
  const Tensor& weight = kNoTensor;
  const Tensor& bias = kNoTensor;
  const Tensor& residual = kNoTensor;
  const Tensor& residual_out = kNoTensor;
};

// One row of each operand. Those that are left out have null data.
struct RowViews {
  int64_t width;
  int64_t visible;  // How many columns a causal row has. May be negative.
  View1D out;
  View1D input;
  View1D residual;
  View1D residual_out;
  View1D parameters[2];
};

class RowPlan {
 public:
  // The operands of `rows()`. A causal program has no residual, and the offset
  // of that operand counts its rows instead.
  enum Operand { kOut, kInput, kResidual, kResidualOut, kPosition = kResidual };

  RowPlan(const RowOperands& operands, int dim, bool causal);

  const Loop& rows() const { return rows_; }
  int64_t width() const { return width_; }

  // Whether the dimensions after the rows' own make many rows lie side by side,
  // so that a kernel should take neighbouring rows together.
  bool side_by_side() const { return side_by_side_; }

  RowViews FirstRow(const RowOperands& operands) const {
    const auto along = [&](const Tensor& tensor) {
      return View1D::Along(tensor, dim_);
    };
    return {width_,
            first_visible_,
            along(operands.out),
            along(operands.input),
            along(operands.residual),
            along(operands.residual_out),
            {View1D::Along(operands.weight), View1D::Along(operands.bias)}};
  }

 private:
  int dim_;
  int64_t width_;
  int64_t first_visible_;
  bool side_by_side_;
  Loop rows_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ROW_PLAN_H_
