// No include guard: the CPU backend reads this once per instruction set.
#include <cstdint>

#include "infini/ops/apply_penalties.h"
#include "ops/kernels/sampling/setting.h"

INFINI_OPS_BEGIN_KERNEL

struct RowPenalties {
  // `count` is how often the output has the token.
  INFINI_OPS_INLINE float Apply(float logit, int64_t count) const {
    logit = logit > 0 ? logit / repetition : logit * repetition;
    return count > 0 ? logit - frequency * count - presence : logit;
  }

  float presence;
  float frequency;
  float repetition;
};

class Penalties {
 public:
  explicit Penalties(const ApplyPenalties::Args& args)
      : presence_(args.presence_penalties),
        frequency_(args.frequency_penalties),
        repetition_(args.repetition_penalties) {}

  INFINI_OPS_INLINE RowPenalties Of(int64_t row) const {
    return {presence_.FloatOf(row), frequency_.FloatOf(row),
            repetition_.FloatOf(row)};
  }

 private:
  Setting presence_;
  Setting frequency_;
  Setting repetition_;
};

INFINI_OPS_END_KERNEL
