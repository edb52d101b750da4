// The ways in which a row-wise kernel gets its rows. See rowwise.h.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_ROW_LOADS_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_ROW_LOADS_H_

#include <array>

#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// The base of a load, which hides the members that differ.
struct RowLoad {
  static constexpr bool kAnyInput = false;
  static constexpr bool kCausal = false;
  static constexpr bool kAddsResidual = false;
  static constexpr bool kMayLackResidual = false;
  static constexpr bool kIsGated = false;
  static constexpr bool kMayInterleave = false;
  // Whether the row is float32, whatever dtype `input` and `out` have.
  static constexpr bool kWidens = false;
};

// The row is the input's.
struct LoadInput : RowLoad {
  struct Operands {
    std::array<const Tensor*, 0> OfRows() const { return {}; }
  };
};

// Rows lie along any dimension, and the input is converted to `out`'s dtype.
struct LoadAnyInput : LoadInput {
  static constexpr bool kAnyInput = true;
};

// Of [..., S, L], row i has columns 0 to L - S + i. The rest is written as 0.
struct LoadCausal : RowLoad {
  static constexpr bool kCausal = true;

  struct Operands {
    // A place for the launcher to count the rows in.
    std::array<const Tensor*, 1> OfRows() const { return {&kNoTensor}; }
  };
};

// The row is `input + residual`, rounded, which is stored in `residual_out`.
struct AddResidual : RowLoad {
  static constexpr bool kAddsResidual = true;

  struct Operands {
    std::array<const Tensor*, 2> OfRows() const {
      return {&residual, &residual_out};
    }

    const Tensor& residual;
    const Tensor& residual_out;
  };
};

// With both residuals left out, the row is the input's.
struct AddResidualIfAny : AddResidual {
  static constexpr bool kMayLackResidual = true;
};

struct AddFloat32Residual : AddResidual {
  static constexpr bool kWidens = true;
};

// The row is `functor(input, second)`, of two tensors of one shape and dtype.
// `gate.Choose(visit)` calls `visit(functor)`, so one kernel serves functors
// that a call chooses among.
template <class Gate>
struct LoadGated : RowLoad {
  static constexpr bool kIsGated = true;
  // Whether to be fast where the two are one tensor's even and odd columns.
  static constexpr bool kMayInterleave = Gate::kMayInterleave;
  static constexpr bool kWidens = true;

  struct Operands {
    std::array<const Tensor*, 1> OfRows() const { return {&second}; }

    const Tensor& second;
    Gate gate;
  };

  Gate gate;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ROW_LOADS_H_
