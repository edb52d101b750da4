#include "platforms/portable/kernel.h"
#include "infini/ops/matmul.h"
#include "ops/kernels/gemm/plan.h"

INFINI_OPS_BEGIN_KERNEL

class MatmulKernel final : public Kernel<Matmul> {
 public:
  MatmulKernel(const Config& config, const Args& args)
      : plan_(config, {args.input, args.other, {}, args.out}) {}

  Status Run(const Args& args) const override {
    return plan_.Run(RunGemm, {args.input, args.other, {}, args.out});
  }

 private:
  GemmPlan plan_;
};

INFINI_OPS_END_KERNEL
