// A CPU kernel is made and run in the default floating-point mode, whatever the
// caller's is. RunOnTeam does the same for the other threads.

#ifndef INFINI_OPS_PLATFORMS_CPU_MAKE_KERNEL_H_
#define INFINI_OPS_PLATFORMS_CPU_MAKE_KERNEL_H_

#include <memory>
#include <utility>

#include "infini/ops/runtime/kernel.h"
#include "platforms/cpu/float_mode.h"
#include "platforms/cpu/parallel.h"

namespace infini::ops::cpu {

template <class Op>
class KernelInDefaultMode final : public Kernel<Op> {
 public:
  template <class K>
  static KernelOr<Op> Make(const Config& config, const typename K::Args& args) {
    LookForOpenMp();
    const DefaultFloatMode mode;
    INFINI_OPS_ASSIGN_OR_RETURN(kernel, MakeKernel<Op, K>(config, args));
    return std::unique_ptr<const Kernel<Op>>(
        new KernelInDefaultMode(std::move(kernel)));
  }

  Status Run(const typename Kernel<Op>::Args& args) const override {
    const DefaultFloatMode mode;
    return kernel_->Run(args);
  }

  size_t WorkspaceSize(const typename Kernel<Op>::Args& args) const override {
    return kernel_->WorkspaceSize(args);
  }

 private:
  explicit KernelInDefaultMode(std::unique_ptr<const Kernel<Op>> kernel)
      : kernel_(std::move(kernel)) {}

  std::unique_ptr<const Kernel<Op>> kernel_;
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_MAKE_KERNEL_H_
