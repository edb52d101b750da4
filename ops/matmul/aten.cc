#include "infini/ops/matmul.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Compose(const Matmul::Args& args) {
  return Into(args.out, "matmul.out", ForBlas(args.input), ForBlas(args.other));
}

}  // namespace infini::ops::aten
