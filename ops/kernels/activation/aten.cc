#include "ops/kernels/activation/aten.h"

namespace infini::ops::aten {

Value Gated(const Gate& how, const Value& both, int64_t width) {
  if (how.has_halves()) {
    const Value gate = both("narrow", -1, 0, width);
    return (how.kind == Gate::kSilu
                ? gate("silu")
                : gate("gelu", how.kind == Gate::kGelu ? "none" : "tanh")) *
           both("narrow", -1, width, width);
  }
  const Value gate =
      both("slice.Tensor", -1, 0, 2 * width, 2)("clamp_max", how.limit);
  const Value up =
      both("slice.Tensor", -1, 1, 2 * width, 2)("clamp", -how.limit, how.limit);
  return gate * (gate * how.alpha)("sigmoid") * (up + 1);
}

}  // namespace infini::ops::aten
