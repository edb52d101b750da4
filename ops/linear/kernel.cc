#include "infini/ops/linear.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/gemm/plan.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

class LinearKernel final : public FamilyKernel<Linear, GemmProblem> {
 public:
  LinearKernel(const Config& config, const Args& args)
      : FamilyKernel(GemmKernels(), config),
        plan_(config,
              {args.input, Transposed(args.weight), args.bias, args.out},
              LayerGateOf(args.activation)) {}

 private:
  Status Dispatch(const Args& args,
                  const Dispatcher<GemmProblem>& dispatch) const override {
    return plan_.Dispatch(dispatch,
                          {args.input, args.weight, args.bias, args.out});
  }

  GemmPlan plan_;
};

INFINI_OPS_END_KERNEL
