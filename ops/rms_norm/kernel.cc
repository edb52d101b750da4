#include "infini/ops/rms_norm.h"
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

struct RmsNormProgram {
  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V scale = Rsqrt(row.Mean([](V x) { return x * x; }) + Splat<V>(eps));
    row.Write([=](V x, V weight) { return x * scale * weight; });
  }

  Constant eps;
};

class RmsNormKernel final : public Kernel<RmsNorm> {
 public:
  explicit RmsNormKernel(const Args& args)
      : rows_(args.out, args.input, args.weight) {}

  Status Run(const Args& args) const override {
    return rows_({Constant(args.eps)}, args.out, args.input, args.weight);
  }

 private:
  Rowwise<RmsNormProgram, RmsNorm::kDataTypes> rows_;
};

INFINI_OPS_END_KERNEL
