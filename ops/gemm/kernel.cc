#include "platforms/portable/kernel.h"
#include "infini/ops/gemm.h"
#include "ops/gemm/factors.h"
#include "ops/kernels/gemm/plan.h"

INFINI_OPS_BEGIN_KERNEL

class GemmKernel final : public Kernel<Gemm> {
 public:
  GemmKernel(const Config& config, const Args& args)
      : plan_(config, {FactorOf(args.a, args.trans_a),
                       FactorOf(args.b, args.trans_b), args.c, args.y}) {}

  Status Run(const Args& args) const override {
    return plan_.Run(RunGemm, {args.a, args.b, args.c, args.y},
                     args.alpha.value_or(1), args.beta.value_or(1));
  }

 private:
  GemmPlan plan_;
};

INFINI_OPS_END_KERNEL
