// The arguments of any convolution, by the rules of torch.

#ifndef INFINI_OPS_OPS_KERNELS_CONVOLUTION_CALL_H_
#define INFINI_OPS_OPS_KERNELS_CONVOLUTION_CALL_H_

#include <cstdint>

#include "infini/ops/runtime/padding.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

struct ConvolutionCall {
  // One spatial dimension.
  struct Extent {
    int64_t inputs, taps, outputs;
    int64_t stride, dilation;
    int64_t before, after;  // The padding.
  };

  // For conv1d, conv2d or conv3d.
  template <int kDims, class Args>
  static ConvolutionCall Of(const Args& args) {
    return {args.input,   args.weight,   args.bias,   args.out, args.stride,
            args.padding, args.dilation, args.groups, kDims};
  }

  // Returns the output's spec. The members below need this to have passed.
  StatusOr<TensorSpec> Check() const;

  int dims() const { return weight.rank() - 2; }
  int channel_dim() const { return input.rank() - dims() - 1; }
  int64_t out_channels() const {
    return transposed ? weight.size(1) * groups : weight.size(0);
  }
  Extent ExtentOf(int dim) const;

  const Tensor &input, &weight, &bias, &out;
  Integers stride;  // Each list has one entry, or one for each dimension.
  Padding padding;
  Integers dilation;
  int64_t groups;
  int wanted_dims;  // If it is not 0, the batch dimension may be left out.
  bool transposed = false;
  Integers output_padding = 0;
};

namespace aten {
Status Convolve(const ConvolutionCall& call);
}  // namespace aten

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_CONVOLUTION_CALL_H_
