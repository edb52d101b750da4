#ifndef INFINI_OPS_OPS_CONVOLUTION_PROBLEM_H_
#define INFINI_OPS_OPS_CONVOLUTION_PROBLEM_H_

#include "infini/ops/convolution.h"
#include "ops/kernels/convolution/call.h"

namespace infini::ops {

inline ConvolutionCall CallOf(const Convolution::Args& args) {
  return {args.input,        args.weight,     args.bias,          args.out,
          args.stride,       args.padding,    args.dilation,      args.groups,
          /*wanted_dims=*/0, args.transposed, args.output_padding};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_CONVOLUTION_PROBLEM_H_
