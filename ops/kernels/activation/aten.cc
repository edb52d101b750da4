#include "ops/kernels/activation/aten.h"

namespace infini::ops::aten {
namespace {

// torch's GELU cancels for a negative input, and these forms do not.
Value Activated(Gate::Kind kind, const Value& x) {
  constexpr double kSqrtHalf = 0.7071067811865476;
  constexpr double kSqrt8OverPi = 1.5957691216057308;
  if (kind == Gate::kSilu) return x("silu");
  if (kind == Gate::kGelu) return x * 0.5 * (x * -kSqrtHalf)("erfc");
  return x * (x * kSqrt8OverPi * (x * x * 0.044715 + 1))("sigmoid");
}

}  // namespace

Value Gated(const Gate& how, const Value& both, int64_t width) {
  if (!how.defined()) return both;
  if (how.has_halves()) {
    return Activated(how.kind, both("narrow", -1, 0, width)) *
           both("narrow", -1, width, width);
  }
  const Value gate =
      both("slice.Tensor", -1, 0, 2 * width, 2)("clamp_max", how.limit);
  const Value up =
      both("slice.Tensor", -1, 1, 2 * width, 2)("clamp", -how.limit, how.limit);
  return gate * (gate * how.alpha)("sigmoid") * (up + 1);
}

}  // namespace infini::ops::aten
