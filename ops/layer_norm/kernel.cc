#include <cmath>

#include "infini/ops/layer_norm.h"
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

struct LayerNormProgram : RowProgram {
  static constexpr int kParameters = 2;

  // Moments about 0 serve a row whose mean is within its deviation. Any other
  // would lose digits, and takes a second pass about that first mean.
  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V zero = Splat<V>(0);
    auto moments = Moments(row, zero);
    const V squares = Select(moments[1] < Splat<V>(INFINITY), moments[1], zero);
    const auto is_far = squares < Splat<V>(2) * moments[0] * moments[0];
    const V origin = Select(is_far, moments[0], zero);
    if (AnyNeighbour(is_far)) moments = Moments(row, origin);

    const V mean = moments[0];
    const V variance = moments[1] - mean * mean;
    const V scale =
        Rsqrt(Select(variance < zero, zero, variance) + Splat<V>(eps));
    row.Write([=](V x, V weight, V bias) {
      return MulAdd((x - origin - mean) * scale, weight, bias);
    });
  }

  template <class Row, class V>
  static INFINI_OPS_INLINE auto Moments(Row& row, V origin) {
    return Means(
        row, [=](V x) { return x - origin; },
        [=](V x) { return (x - origin) * (x - origin); });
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
