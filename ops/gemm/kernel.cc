#include "infini/ops/gemm.h"
#include "ops/gemm/factors.h"
#include "ops/kernels/gemm/plan.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

class GemmKernel final : public FamilyKernel<Gemm, GemmProblem> {
 public:
  GemmKernel(const Config& config, const Args& args)
      : FamilyKernel(GemmKernels(), config),
        plan_(config, {FactorOf(args.a, args.trans_a),
                       FactorOf(args.b, args.trans_b), args.c, args.y}) {}

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<GemmProblem>& dispatch) const override {
    return plan_.Dispatch(dispatch, {args.a, args.b, args.c, args.y},
                          args.alpha.value_or(1), args.beta.value_or(1));
  }

  GemmPlan plan_;
};

INFINI_OPS_END_KERNEL
