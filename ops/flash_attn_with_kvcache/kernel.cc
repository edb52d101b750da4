#include "platforms/portable/kernel.h"
#include "ops/flash_attn_with_kvcache/problem.h"

INFINI_OPS_BEGIN_KERNEL

class FlashAttnWithKvcacheKernel final : public Kernel<FlashAttnWithKvcache> {
 public:
  FlashAttnWithKvcacheKernel(const Config& config, const Args&)
      : variant_(config.implementation_index().value_or(0)) {}

  Status Run(const Args& args) const override {
    Attention attention = ProblemOf(args);
    attention.variant = variant_;
    if (args.k.defined()) {
      const NewTokens tokens = NewTokensOf(args);
      INFINI_OPS_RETURN_IF_ERROR(AppendToCache(attention, tokens));
      if (tokens.cosines) attention.q = attention.out;
    }
    return Attend(attention);
  }

 private:
  int variant_;
};

INFINI_OPS_END_KERNEL
