#include "infini/ops/fused_add_rms_norm.h"
#include "ops/kernels/norm/rms_norm.h"

INFINI_OPS_BEGIN_KERNEL

class FusedAddRmsNormKernel final : public Kernel<FusedAddRmsNorm> {
 public:
  explicit FusedAddRmsNormKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    return rows_({{}, Constant(args.epsilon)}, Operands(args));
  }

 private:
  using Rows =
      Rowwise<RmsNormProgram, FusedAddRmsNorm::kDataTypes, AddResidual>;

  static Rows::Operands Operands(const Args& args) {
    return {args.input,
            args.input,
            args.weight,
            kNoTensor,
            {args.residual, args.residual}};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL
