#include "infini/ops/conv1d.h"
#include "ops/kernels/convolution/call.h"

namespace infini::ops::aten {

Status Compose(const Conv1d::Args& args) {
  return Convolve(ConvolutionCall::Of<1>(args));
}

}  // namespace infini::ops::aten
