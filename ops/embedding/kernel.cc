#include <cmath>
#include <optional>

#include "infini/ops/embedding.h"
#include "platforms/portable/gather.h"
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

struct LimitNormProgram : RowProgram {
  static constexpr RowTuning kTuning = RowTuning::kNone;

  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V norm = Norm(row);
    const V limit = Splat<V>(max_norm);
    const V scale =
        Select(norm > limit, Divide(limit, norm + Splat<V>(1e-7)), Splat<V>(1));
    row.Write([=](V x) { return x * scale; });
  }

  template <class Row, class V = typename Row::Value>
  INFINI_OPS_INLINE V Norm(Row& row) const {
    const V zero = Splat<V>(0), one = Splat<V>(1), power = Splat<V>(order);
    if (order == 2)
      return Pow(Sum(row, [](V x) { return x * x; }), Splat<V>(0.5));
    if (order == 0)
      return Sum(row, [=](V x) { return Select(x == zero, zero, one); });
    if (!std::isinf(order))
      return Pow(Sum(row, [=](V x) { return Pow(Abs(x), power); }),
                 Splat<V>(1 / order));
    const V sign = Splat<V>(order > 0 ? 1 : -1);
    const V nan_or_zero =
        Sum(row, [=](V x) { return Select(x == x, zero, x); });
    return sign * Max(row, [=](V x) { return sign * Abs(x); }) + nan_or_zero;
  }

  double max_norm;
  double order;
};

class EmbeddingKernel final : public Kernel<Embedding> {
 public:
  explicit EmbeddingKernel(const Args& args)
      : plan_(args.out, args.weight, args.input) {
    if (args.max_norm) limit_.emplace(RowOperands{args.out, args.out});
  }

  // The norm is limited in `out`, so an index that repeats scales its row once.
  Status Run(const Args& args) const override {
    const GatherPlan::Data data = {args.out.data(), args.weight.data(),
                                   args.input.data()};
    INFINI_OPS_RETURN_IF_ERROR(MoveRows(plan_, Direction::kFromTable, data));
    if (!limit_) return {};
    INFINI_OPS_RETURN_IF_ERROR(
        (*limit_)({{}, *args.max_norm, args.norm_type}, {args.out, args.out}));
    return MoveRows(plan_, Direction::kToTable, data);
  }

 private:
  GatherPlan plan_;
  std::optional<Rowwise<LimitNormProgram, kFloats>> limit_;
};

INFINI_OPS_END_KERNEL
