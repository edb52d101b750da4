#include <cstdint>

#include "infini/ops/rms_norm_quant.h"
#include "ops/kernels/norm/rms_norm.h"
#include "ops/kernels/quantization/store_quantized.h"

INFINI_OPS_BEGIN_KERNEL

class RmsNormQuantKernel final : public Kernel<RmsNormQuant> {
 public:
  explicit RmsNormQuantKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    if (args.scale_out.numel() == 0) return {};
    const float offset = WeightOffset(args.weight, args.zero_centered_weight);
    return rows_({{{}, Constant(args.epsilon), offset}}, Operands(args));
  }

 private:
  using Rows = Rowwise<LeanRmsNormProgram, RmsNormQuant::kDataTypes,
                       AddResidualIfAny, StoreQuantizedGroups>;

  static Rows::Operands Operands(const Args& args) {
    const int64_t group_size =
        args.scale_out.size(-1) > 1 ? *args.group_size : 0;
    return {args.out,
            args.input,
            args.weight,
            kNoTensor,
            {args.residual, args.residual},
            {{args.scale_out, args.scale, args.scale_ub, {args.out.dtype()}},
             group_size}};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL
