#include <cstddef>

#include "infini/ops/runtime/kernel.h"
#include "ops/flash_attn_with_kvcache/problem.h"
#include "platforms/portable/kernel_table.h"

INFINI_OPS_BEGIN_KERNEL

class FlashAttnWithKvcacheKernel final : public Kernel<FlashAttnWithKvcache> {
 public:
  FlashAttnWithKvcacheKernel(const Config& config, const Args&)
      : dispatch_(AttentionKernels(), config.implementation_index().value_or(
                                          kNativeImplementation)) {}

  Status Run(const Args& args) const override {
    Attention attention = ProblemOf(args);
    if (args.k.defined()) {
      // A call that batch invariance refuses leaves the cache as it is.
      if (is_batch_invariant())
        INFINI_OPS_RETURN_IF_ERROR(Measure(args).status());
      const NewTokens tokens = NewTokensOf(args);
      INFINI_OPS_RETURN_IF_ERROR(AppendToCache(attention, tokens));
      if (tokens.cosines) attention.q = attention.out;
    }
    return dispatch_(attention);
  }

  size_t WorkspaceSize(const Args& args) const override {
    const StatusOr<size_t> size = Measure(args);
    return size.ok() ? *size : 0;
  }

 private:
  StatusOr<size_t> Measure(const Args& args) const {
    Attention attention = ProblemOf(args);
    if (NewTokensOf(args).cosines) attention.q = attention.out;
    size_t size = 0;
    INFINI_OPS_RETURN_IF_ERROR(dispatch_.Measuring(size)(attention));
    return size;
  }

  Dispatcher<Attention> dispatch_;
};

INFINI_OPS_END_KERNEL
