#ifndef INFINI_OPS_PLATFORMS_PORTABLE_STATED_KERNEL_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_STATED_KERNEL_H_

#include <type_traits>

#include "infini/ops/runtime/kernel.h"

namespace infini::ops {

// The whole kernel of an operator whose family does the work: each call is
// `kSolve(kState(args))`, with the config too if `kSolve` takes one.
template <class Op, auto kState, auto kSolve>
class StatedKernel final : public Kernel<Op> {
 public:
  StatedKernel(const Config& config, const typename Op::Args&)
      : config_(config) {}

  Status Run(const typename Op::Args& args) const override {
    if constexpr (std::is_invocable_v<decltype(kSolve),
                                      decltype(kState(args))>) {
      return kSolve(kState(args));
    } else {
      return kSolve(kState(args), config_);
    }
  }

 private:
  const Config& config_;  // The operator's own clone.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_STATED_KERNEL_H_
