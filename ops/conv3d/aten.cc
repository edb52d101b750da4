#include "infini/ops/conv3d.h"
#include "ops/kernels/convolution/call.h"

namespace infini::ops::aten {

Status Compose(const Conv3d::Args& args) {
  return Convolve(ConvolutionCall::Of<3>(args));
}

}  // namespace infini::ops::aten
