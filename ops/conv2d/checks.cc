#include "infini/ops/conv2d.h"
#include "ops/kernels/convolution/call.h"

namespace infini::ops {

StatusOr<Conv2d::Outputs> Conv2d::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out, ConvolutionCall::Of<2>(args).Check());
  return Outputs{out};
}

}  // namespace infini::ops
