#include <optional>

#include "infini/ops/fused_add_rms_norm.h"
#include "ops/kernels/norm/rms_norm.h"

INFINI_OPS_BEGIN_KERNEL

class FusedAddRmsNormKernel final : public Kernel<FusedAddRmsNorm> {
 public:
  explicit FusedAddRmsNormKernel(const Args& args) {
    if (args.residual.dtype() == args.input.dtype()) {
      alike_.emplace(Operands<Alike>(args));
    } else {
      mixed_.emplace(Operands<Mixed>(args));
    }
  }

  Status Run(const Args& args) const override {
    const RmsNormProgram norm{
        {},
        Constant(args.epsilon),
        WeightOffset(args.weight, args.zero_centered_weight)};
    return alike_ ? (*alike_)(norm, Operands<Alike>(args))
                  : (*mixed_)({norm}, Operands<Mixed>(args));
  }

 private:
  using Alike =
      Rowwise<RmsNormProgram, FusedAddRmsNorm::kDataTypes, AddResidual>;
  using Mixed = Rowwise<LeanRmsNormProgram, kHalves, AddFloat32Residual>;

  template <class Rows>
  static typename Rows::Operands Operands(const Args& args) {
    return {args.input,
            args.input,
            args.weight,
            kNoTensor,
            {args.residual, args.residual}};
  }

  std::optional<Alike> alike_;
  std::optional<Mixed> mixed_;
};

INFINI_OPS_END_KERNEL
