#include "infini/ops/softmax.h"
#include "ops/kernels/softmax/softmax.h"

INFINI_OPS_BEGIN_KERNEL

struct GeneralSoftmaxProgram : SoftmaxProgram {
  static constexpr bool kAnyInput = true;
  static constexpr bool kLongRows = true;
};

class SoftmaxKernel final : public Kernel<Softmax> {
 public:
  explicit SoftmaxKernel(const Args& args) : rows_(Operands(args), args.dim) {}

  Status Run(const Args& args) const override {
    return rows_({}, Operands(args));
  }

 private:
  static RowOperands Operands(const Args& args) {
    return {args.out, args.input};
  }

  Rowwise<GeneralSoftmaxProgram, Softmax::kDataTypes> rows_;
};

INFINI_OPS_END_KERNEL
