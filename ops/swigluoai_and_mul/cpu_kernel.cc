#include "infini/ops/swigluoai_and_mul.h"
#include "ops/kernels/activation/functors.h"
#include "ops/kernels/activation/gate_and_up.h"
#include "platforms/portable/elementwise.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

class SwigluoaiAndMulKernel final : public Kernel<SwigluoaiAndMul> {
 public:
  explicit SwigluoaiAndMulKernel(const Args& args)
      : SwigluoaiAndMulKernel(args.out, {args.input, /*has_halves=*/false}) {}

  Status Run(const Args& args) const override {
    char* gate = static_cast<char*>(args.input.data());
    return map_(
        {static_cast<float>(args.alpha), static_cast<float>(args.limit)},
        {args.out.data(), gate, gate + ByteStride(args.input, -1)});
  }

 private:
  SwigluoaiAndMulKernel(const Tensor& out, const GateAndUp& input)
      : map_(out.dtype(), {&out, &input.gate, &input.up}) {}

  Elementwise<SwigluOaiFunctor, 2, SwigluoaiAndMul::kDataTypes> map_;
};

INFINI_OPS_END_KERNEL
