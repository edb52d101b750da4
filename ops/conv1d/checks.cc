#include "infini/ops/conv1d.h"
#include "ops/kernels/convolution/call.h"

namespace infini::ops {

StatusOr<Conv1d::Outputs> Conv1d::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out, ConvolutionCall::Of<1>(args).Check());
  return Outputs{out};
}

}  // namespace infini::ops
