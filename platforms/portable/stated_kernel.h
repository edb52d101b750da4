#ifndef INFINI_OPS_PLATFORMS_PORTABLE_STATED_KERNEL_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_STATED_KERNEL_H_

#include "infini/ops/runtime/kernel.h"

namespace infini::ops {

// The whole kernel of an operator whose family has one kernel for each backend:
// each call is `kSolve(kState(args))`.
template <class Op, auto kState, auto kSolve>
class StatedKernel final : public Kernel<Op> {
 public:
  explicit StatedKernel(const typename Op::Args&) {}

  Status Run(const typename Op::Args& args) const override {
    return kSolve(kState(args));
  }
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_STATED_KERNEL_H_
