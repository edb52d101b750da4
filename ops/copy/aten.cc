#include "infini/ops/copy.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const Copy::Args& args) {
  return Convert(args.src.tensor(), args.out);
}

}  // namespace infini::ops::aten
