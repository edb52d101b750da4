#include "infini/ops/rms_norm_quant.h"
#include "ops/kernels/norm/rms_norm.h"
#include "ops/kernels/quantization/store_quantized.h"

INFINI_OPS_BEGIN_KERNEL

class RmsNormQuantKernel final : public Kernel<RmsNormQuant> {
 public:
  explicit RmsNormQuantKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    return rows_({{}, Constant(1e-6)}, Operands(args));
  }

 private:
  using Rows = Rowwise<RmsNormProgram, RmsNormQuant::kDataTypes, AddResidual,
                       StoreQuantized<DataType::kInt8>>;

  static Rows::Operands Operands(const Args& args) {
    return {args.out,
            args.input,
            args.weight,
            kNoTensor,
            {args.residual, args.residual_out},
            {args.scale}};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL
