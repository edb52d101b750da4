#include "ops/flash_attn_with_kvcache/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

class FlashAttnWithKvcacheKernel final
    : public FamilyKernel<FlashAttnWithKvcache, Attention> {
 public:
  FlashAttnWithKvcacheKernel(const Config& config, const Args&)
      : FamilyKernel(AttentionKernels(), config) {}

  Status Run(const Args& args) const override {
    if (args.k.defined())
      INFINI_OPS_RETURN_IF_ERROR(
          AppendToCache(ProblemOf(args), NewTokensOf(args)));
    return FamilyKernel::Run(args);
  }

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<Attention>& dispatch) const override {
    Attention attention = ProblemOf(args);
    if (args.k.defined() && NewTokensOf(args).cosines)
      attention.q = attention.out;
    return dispatch(attention);
  }
};

INFINI_OPS_END_KERNEL
