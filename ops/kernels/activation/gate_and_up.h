#ifndef INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_AND_UP_H_
#define INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_AND_UP_H_

#include <cstdint>

#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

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

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_AND_UP_H_
