#include "infini/ops/softmax.h"
#include "ops/kernels/softmax/softmax.h"

INFINI_OPS_BEGIN_KERNEL

struct LongSoftmaxProgram : SoftmaxProgram {
  static constexpr RowTuning kTuning = RowTuning::kLongRows;
};

class SoftmaxKernel final : public Kernel<Softmax> {
 public:
  explicit SoftmaxKernel(const Args& args) : rows_(Operands(args), args.dim) {}

  Status Run(const Args& args) const override {
    return rows_({}, Operands(args));
  }

 private:
  using Rows = Rowwise<LongSoftmaxProgram, Softmax::kDataTypes, LoadAnyInput>;

  static Rows::Operands Operands(const Args& args) {
    return {args.out, args.input};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL
