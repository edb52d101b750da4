#ifndef INFINI_OPS_OPS_KERNELS_CONVOLUTION_CONV_KERNEL_H_
#define INFINI_OPS_OPS_KERNELS_CONVOLUTION_CONV_KERNEL_H_

#include "ops/kernels/convolution/problem.h"
#include "platforms/portable/family_kernel.h"

namespace infini::ops {

// The whole kernel of an operator whose call is `kCallOf(args)`, for the table
// `kKernels()`.
template <class Op, auto kCallOf, auto kKernels>
class ConvKernel final : public FamilyKernel<Op, ConvProblem> {
 public:
  ConvKernel(const Config& config, const typename Op::Args&)
      : FamilyKernel<Op, ConvProblem>(kKernels(), config), config_(config) {}

 private:
  Status Dispatch(const typename Op::Args& args,
                  const Dispatcher<ConvProblem>& dispatch) const override {
    return ForEachConvProblem(kCallOf(args), config_, dispatch);
  }

  const Config& config_;  // The operator's own clone.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_CONVOLUTION_CONV_KERNEL_H_
