#include <cfloat>

#include "infini/ops/rms_norm.h"
#include "ops/kernels/norm/rms_norm.h"

INFINI_OPS_BEGIN_KERNEL

class RmsNormKernel final : public Kernel<RmsNorm> {
 public:
  explicit RmsNormKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    const double epsilon =
        args.out.dtype() == DataType::kFloat64 ? DBL_EPSILON : FLT_EPSILON;
    return rows_({{},
                  Constant(args.eps.value_or(epsilon)),
                  WeightOffset(args.weight, args.zero_centered_weight)},
                 Operands(args));
  }

 private:
  static RowOperands Operands(const Args& args) {
    return {args.out, args.input, args.weight};
  }

  Rowwise<RmsNormProgram, RmsNorm::kDataTypes> rows_;
};

INFINI_OPS_END_KERNEL
