#include <cfloat>

#include "infini/ops/rms_norm.h"
#include "ops/kernels/norm/aten.h"

namespace infini::ops::aten {

Status Compose(const RmsNorm::Args& args) {
  const double epsilon =
      args.out.dtype() == DataType::kFloat64 ? DBL_EPSILON : FLT_EPSILON;
  return Write(args.out, Normalized(args.input, args.out.dtype(), args.weight,
                                    args.eps.value_or(epsilon),
                                    args.zero_centered_weight));
}

}  // namespace infini::ops::aten
