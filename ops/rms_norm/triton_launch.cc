#include <cfloat>

#include "infini/ops/rms_norm.h"
#include "platforms/triton/views.h"

namespace infini::ops::triton {

class RmsNormKernel final : public Kernel<RmsNorm> {
 public:
  RmsNormKernel(const Config& config, const Args& args)
      : views_(Views::OfRows(config, {&args.out, &args.input, &args.weight})) {
    while (step_ < 4096 && step_ < args.out.size(-1)) step_ *= 2;
  }

  Status Run(const Args& args) const override {
    const DataType dtype = ComputeTypeOf(args.out.dtype());
    const double epsilon =
        dtype == DataType::kFloat64 ? DBL_EPSILON : FLT_EPSILON;
    return views_.Launch(
        KernelOf<RmsNorm>(), {&args.out, &args.input, &args.weight},
        {jit::Argument::Typed(args.eps.value_or(epsilon), dtype),
         jit::Argument::Constant(step_),
         jit::Argument::Constant(int64_t{args.zero_centered_weight})});
  }

 private:
  Views views_;
  // It fixes the order of a row's sum, so the width alone decides it.
  int64_t step_ = 128;
};

}  // namespace infini::ops::triton
