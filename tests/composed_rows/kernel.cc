#include "infini/ops/composed_rows.h"
#include "ops/kernels/norm/rms_norm.h"
#include "ops/kernels/quantization/store_quantized.h"

INFINI_OPS_BEGIN_KERNEL

class ComposedRowsKernel final : public Kernel<ComposedRows> {
 public:
  explicit ComposedRowsKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    return rows_({{}, Constant(1e-6)}, Operands(args));
  }

 private:
  using Rows = Rowwise<RmsNormProgram, ComposedRows::kDataTypes, AddResidual,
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
