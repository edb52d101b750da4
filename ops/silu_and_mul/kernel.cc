#include "infini/ops/silu_and_mul.h"
#include "platforms/portable/elementwise.h"

INFINI_OPS_BEGIN_KERNEL

struct SiluAndMulFormula {
  template <class V>
  INFINI_OPS_INLINE V operator()(V gate, V up) const {
    return Divide(gate, Splat<V>(1) + Exp(Splat<V>(0) - gate)) * up;
  }
};

class SiluAndMulKernel final : public Kernel<SiluAndMul> {
 public:
  explicit SiluAndMulKernel(const Args& args)
      : SiluAndMulKernel(args.out,
                         Tensor(nullptr, args.out.shape(), args.input.dtype(),
                                args.input.device(), args.input.strides())) {}

  Status Run(const Args& args) const override {
    char* gate = static_cast<char*>(args.input.data());
    return map_({}, {args.out.data(), gate, gate + up_offset_});
  }

 private:
  // Both halves of the input have the geometry of `half`.
  SiluAndMulKernel(const Tensor& out, const Tensor& half)
      : up_offset_(half.size(-1) * half.stride(-1) * SizeOf(half.dtype())),
        map_(out.dtype(), {&out, &half, &half}) {}

  int64_t up_offset_;
  Elementwise<SiluAndMulFormula, 2, SiluAndMul::kDataTypes> map_;
};

INFINI_OPS_END_KERNEL
