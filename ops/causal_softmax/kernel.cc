#include "infini/ops/causal_softmax.h"
#include "ops/kernels/softmax/softmax.h"

INFINI_OPS_BEGIN_KERNEL

class CausalSoftmaxKernel final : public Kernel<CausalSoftmax> {
 public:
  explicit CausalSoftmaxKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    return rows_({}, Operands(args));
  }

 private:
  using Rows = Rowwise<SoftmaxProgram, CausalSoftmax::kDataTypes, LoadCausal>;

  static Rows::Operands Operands(const Args& args) {
    return {args.out, args.input};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL
