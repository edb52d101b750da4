#include "ops/causal_conv1d_update/problem.h"

namespace infini::ops::aten {

Status Compose(const CausalConv1dUpdate::Args& args) {
  return Convolve(ConvOf(args));
}

}  // namespace infini::ops::aten
