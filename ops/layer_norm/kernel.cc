#include "infini/ops/layer_norm.h"
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

struct LayerNormProgram : RowProgram {
  static constexpr int kParameters = 2;

  // The second pass also finds the rounding error of the first one's mean, so a
  // row far from zero keeps its digits.
  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V mean = Mean(row, [](V x) { return x; });
    const auto moments = Means(
        row, [=](V x) { return x - mean; },
        [=](V x) { return (x - mean) * (x - mean); });
    const V error = moments[0];
    const V variance = moments[1] - error * error;
    const V scale = Rsqrt(
        Select(variance < Splat<V>(0), Splat<V>(0), variance) + Splat<V>(eps));
    row.Write([=](V x, V weight, V bias) {
      return MulAdd((x - mean - error) * scale, weight, bias);
    });
  }

  Constant eps;
};

class LayerNormKernel final : public Kernel<LayerNorm> {
 public:
  explicit LayerNormKernel(const Args& args) : rows_(Operands(args)) {}

  Status Run(const Args& args) const override {
    return rows_({{}, Constant(args.eps)}, Operands(args));
  }

 private:
  static RowOperands Operands(const Args& args) {
    return {args.out, args.input, args.weight, args.bias};
  }

  Rowwise<LayerNormProgram, LayerNorm::kDataTypes> rows_;
};

INFINI_OPS_END_KERNEL
