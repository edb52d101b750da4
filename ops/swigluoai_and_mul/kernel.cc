#include "infini/ops/swigluoai_and_mul.h"
#include "ops/kernels/activation/gated_rows.h"

INFINI_OPS_BEGIN_KERNEL

struct SwigluOaiGate : SwigluOaiFunctor {
  template <class Visit>
  INFINI_OPS_INLINE void Choose(Visit visit) const {
    visit(*this);
  }
};

class SwigluoaiAndMulKernel final : public Kernel<SwigluoaiAndMul> {
 public:
  explicit SwigluoaiAndMulKernel(const Args& args)
      : rows_(Operands(args, {args.input, /*has_halves=*/false})) {}

  Status Run(const Args& args) const override {
    return rows_({}, Operands(args, {args.input, /*has_halves=*/false}));
  }

 private:
  using Rows = Rowwise<GatedRowProgram, SwigluoaiAndMul::kDataTypes,
                       LoadGated<SwigluOaiGate>>;

  static Rows::Operands Operands(const Args& args, const GateAndUp& input) {
    const SwigluOaiGate gate{
        {static_cast<float>(args.alpha), static_cast<float>(args.limit)}};
    return {args.out, input.gate, kNoTensor, kNoTensor, {input.up, gate}};
  }

  Rows rows_;
};

INFINI_OPS_END_KERNEL
