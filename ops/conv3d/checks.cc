#include "infini/ops/conv3d.h"
#include "ops/kernels/convolution/call.h"

namespace infini::ops {

StatusOr<Conv3d::Outputs> Conv3d::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out, ConvolutionCall::Of<3>(args).Check());
  return Outputs{out};
}

}  // namespace infini::ops
