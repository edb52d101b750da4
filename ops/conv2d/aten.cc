#include "infini/ops/conv2d.h"
#include "ops/kernels/convolution/call.h"

namespace infini::ops::aten {

Status Compose(const Conv2d::Args& args) {
  return Convolve(ConvolutionCall::Of<2>(args));
}

}  // namespace infini::ops::aten
