// A gated activation as the load of a row-wise kernel.

// No include guard: the CPU backend reads this once per instruction set.
#include <cstdint>

#include "ops/kernels/activation/functors.h"
#include "platforms/portable/rowwise.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

struct GatedRowProgram : IdentityProgram {
  static constexpr RowTuning kTuning = RowTuning::kLeanWithoutSums;
};

// The two parts of an input of [..., 2 * d], which are its halves or else its
// even and odd columns.
struct GateAndUp {
  GateAndUp(const Tensor& input, bool has_halves) {
    Tensor::Shape shape = input.shape();
    Tensor::Strides strides = input.strides();
    shape.back() /= 2;
    const int64_t stride = input.numel() > 0 ? strides.back() : 0;
    strides.back() = has_halves ? stride : 2 * stride;
    const auto from = [&](int64_t column) -> Tensor {
      void* data = static_cast<char*>(input.data()) +
                   column * stride * SizeOf(input.dtype());
      return {data, shape, input.dtype(), input.device(), strides};
    };
    gate = from(0);
    up = from(has_halves ? shape.back() : 1);
  }

  Tensor gate, up;
};

INFINI_OPS_END_KERNEL
