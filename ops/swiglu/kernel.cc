#include "infini/ops/swiglu.h"
#include "ops/kernels/activation/activations.h"

INFINI_OPS_BEGIN_KERNEL

class SwigluKernel final : public Kernel<Swiglu> {
 public:
  explicit SwigluKernel(const Args& args)
      : map_(args.out.dtype(), {&args.out, &args.gate, &args.input}) {}

  Status Run(const Args& args) const override {
    return map_({}, {args.out.data(), args.gate.data(), args.input.data()});
  }

 private:
  Elementwise<Gated<SiluFunctor>, 2, Swiglu::kDataTypes> map_;
};

INFINI_OPS_END_KERNEL
