#include "ops/causal_conv1d_fn/problem.h"

namespace infini::ops::aten {

Status Compose(const CausalConv1dFn::Args& args) {
  return Convolve(ConvOf(args));
}

}  // namespace infini::ops::aten
