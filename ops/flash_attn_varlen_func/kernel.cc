#include "platforms/portable/kernel.h"
#include "ops/flash_attn_varlen_func/problem.h"

INFINI_OPS_BEGIN_KERNEL

class FlashAttnVarlenFuncKernel final : public Kernel<FlashAttnVarlenFunc> {
 public:
  FlashAttnVarlenFuncKernel(const Config& config, const Args&)
      : variant_(config.implementation_index().value_or(0)) {}

  Status Run(const Args& args) const override {
    Attention attention = ProblemOf(args);
    attention.variant = variant_;
    return Attend(attention);
  }

 private:
  int variant_;
};

INFINI_OPS_END_KERNEL
