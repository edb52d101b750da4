// The ways in which a row-wise kernel gets its rows. See rowwise.h.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_ROW_LOADS_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_ROW_LOADS_H_

#include <array>

#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// The row is the input's.
struct LoadInput {
  struct Operands {
    std::array<const Tensor*, 0> OfRows() const { return {}; }
  };
};

// Rows lie along any dimension, and the input is converted to `out`'s dtype.
struct LoadAnyInput : LoadInput {};

// Of [..., S, L], row i has columns 0 to L - S + i. The rest is written as 0.
struct LoadCausal {
  struct Operands {
    // A place for the launcher to count the rows in.
    std::array<const Tensor*, 1> OfRows() const { return {&kNoTensor}; }
  };
};

// The row is `input + residual`, rounded, which is stored in `residual_out`.
struct AddResidual {
  struct Operands {
    std::array<const Tensor*, 2> OfRows() const {
      return {&residual, &residual_out};
    }

    const Tensor& residual;
    const Tensor& residual_out;
  };
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ROW_LOADS_H_
