#include "infini/ops/add_rms_norm.h"
#include "ops/kernels/norm/rms_norm.h"

INFINI_OPS_BEGIN_KERNEL

class AddRmsNormKernel final : public Kernel<AddRmsNorm> {
 public:
  explicit AddRmsNormKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    return rows_({{}, Constant(args.eps.value_or(1e-6))}, Operands(args));
  }

 private:
  using Rows = Rowwise<RmsNormProgram, AddRmsNorm::kDataTypes, AddResidual>;

  static Rows::Operands Operands(const Args& args) {
    return {args.out,
            args.input,
            args.weight,
            kNoTensor,
            {args.residual, args.residual_out}};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL
