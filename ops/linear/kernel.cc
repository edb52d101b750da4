#include "platforms/portable/kernel.h"
#include "infini/ops/linear.h"
#include "ops/kernels/gemm/plan.h"

INFINI_OPS_BEGIN_KERNEL

class LinearKernel final : public Kernel<Linear> {
 public:
  LinearKernel(const Config& config, const Args& args)
      : plan_(config,
              {args.input, Transposed(args.weight), args.bias, args.out}) {}

  Status Run(const Args& args) const override {
    return plan_.Run(RunGemm, {args.input, args.weight, args.bias, args.out});
  }

 private:
  GemmPlan plan_;
};

INFINI_OPS_END_KERNEL
