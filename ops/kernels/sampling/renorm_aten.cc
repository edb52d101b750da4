#include <cfloat>
#include <cstdint>

#include "ops/kernels/sampling/aten.h"
#include "ops/kernels/sampling/renorm.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {
namespace {

Value Falling(const Value& probs) { return probs("sort", 1, true)[0]; }

// These two return the least probability that each row keeps.
Value LeastOfTopK(const Renorm& renorm, const Value& probs) {
  const int64_t rows = renorm.probs.size(0), tokens = renorm.probs.size(1);
  if (renorm.limit.is_number()) {
    const int64_t k = renorm.limit.number().AsInteger();
    if (k < 1 || k >= tokens) return 0;
    return probs("topk", k, 1, true, false)[0]("amin", kLast, true);
  }
  const Value k = Column(renorm.limit, rows, DataType::kInt64, probs);
  return Falling(probs)("gather", 1,
                        Where(k > 0, k("clamp_max", tokens), tokens) - 1);
}

Value LeastOfTopP(const Renorm& renorm, const Value& probs) {
  const int64_t rows = renorm.probs.size(0), tokens = renorm.probs.size(1);
  const Value p = Column(renorm.limit, rows, DataType::kFloat32, probs);
  const Value falling = Falling(probs);
  const Value sums = falling("cumsum", 1, DataType::kFloat64);
  const Value last = (sums < sums("narrow", 1, tokens - 1, 1) * p)(
      "sum.dim_IntList", kLast, true)("clamp_max", tokens - 1);
  return Where(p < 1, falling("gather", 1, last), 0);
}

}  // namespace

Status Renormalize(const Renorm& renorm) {
  if (renorm.probs.numel() == 0) return {};
  const Value probs = AsProbs(renorm.probs);
  const Value least = renorm.filter == Renorm::kTopK
                          ? LeastOfTopK(renorm, probs)
                          : LeastOfTopP(renorm, probs);
  const Value kept = Where(probs >= least, probs, 0);
  const Value mass = kept("sum.dim_IntList", kLast, true, DataType::kFloat64);
  return Write(renorm.out, kept / mass("clamp_min", DBL_MIN));
}

}  // namespace infini::ops::aten
