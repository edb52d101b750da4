#ifndef INFINI_OPS_PLATFORMS_PORTABLE_FAMILY_KERNEL_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_FAMILY_KERNEL_H_

#include <cstddef>
#include <utility>

#include "infini/ops/runtime/kernel.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

// The base of an operator's kernel whose calls are problems of one family.
template <class Op, class Problem>
class FamilyKernel : public Kernel<Op> {
 public:
  using typename Kernel<Op>::Args;

  Status Run(const Args& args) const override {
    return Dispatch(args, dispatcher_);
  }

  size_t WorkspaceSize(const Args& args) const final {
    size_t size = 0;
    // A call that will be refused needs none.
    static_cast<void>(Dispatch(args, dispatcher_.Measuring(size)));
    return size;
  }

 protected:
  FamilyKernel(KernelTable<Problem> table, const Config& config)
      : dispatcher_(table, config.implementation_index().value_or(
                               kNativeImplementation)) {}

 private:
  // Gives each problem of the call to `dispatch`, and does nothing else.
  virtual Status Dispatch(const Args& args,
                          const Dispatcher<Problem>& dispatch) const = 0;

  Dispatcher<Problem> dispatcher_;
};

// A whole one, where a call is the one problem `kProblemOf(args)`, for the
// table `kKernels()`.
template <class Op, auto kProblemOf, auto kKernels,
          class Problem =
              decltype(kProblemOf(std::declval<typename Op::Args>()))>
class OneProblemKernel final : public FamilyKernel<Op, Problem> {
 public:
  OneProblemKernel(const Config& config, const typename Op::Args&)
      : FamilyKernel<Op, Problem>(kKernels(), config) {}

 private:
  Status Dispatch(const typename Op::Args& args,
                  const Dispatcher<Problem>& dispatch) const override {
    return dispatch(kProblemOf(args));
  }
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_FAMILY_KERNEL_H_
