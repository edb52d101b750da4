#include "infini/ops/cast.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const Cast::Args& args) { return Convert(args.input, args.out); }

}  // namespace infini::ops::aten
