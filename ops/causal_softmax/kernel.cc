#include "infini/ops/causal_softmax.h"
#include "ops/kernels/softmax/softmax.h"

INFINI_OPS_BEGIN_KERNEL

struct CausalSoftmaxProgram : SoftmaxProgram {
  static constexpr bool kCausal = true;
};

class CausalSoftmaxKernel final : public Kernel<CausalSoftmax> {
 public:
  explicit CausalSoftmaxKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    return rows_({}, Operands(args));
  }

 private:
  static RowOperands Operands(const Args& args) {
    return {args.out, args.input};
  }

  Rowwise<CausalSoftmaxProgram, CausalSoftmax::kDataTypes> rows_;
};

INFINI_OPS_END_KERNEL
