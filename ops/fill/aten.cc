#include "infini/ops/fill.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const Fill::Args& args) {
  return Convert(args.value.tensor(), args.out);
}

}  // namespace infini::ops::aten
