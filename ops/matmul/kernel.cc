#include "infini/ops/matmul.h"
#include "ops/kernels/gemm/plan.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

class MatmulKernel final : public FamilyKernel<Matmul, GemmProblem> {
 public:
  MatmulKernel(const Config& config, const Args& args)
      : FamilyKernel(GemmKernels(), config),
        plan_(config, {args.input, args.other, {}, args.out}) {}

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<GemmProblem>& dispatch) const override {
    return plan_.Dispatch(dispatch, {args.input, args.other, {}, args.out});
  }

  GemmPlan plan_;
};

INFINI_OPS_END_KERNEL
