#include <array>
#include <cmath>
#include <optional>

#include "infini/ops/log_softmax.h"
#include "platforms/portable/copy.h"
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

// For a sum that is at least 1, or NaN, which Highway's takes for a number.
template <class V>
INFINI_OPS_INLINE V Log(V sum) {
#ifdef INFINI_OPS_GPU_ADAPTER
  return std::log(sum);
#else
  return Select(sum == sum, hn::Log(hn::DFromV<V>(), sum), sum);
#endif
}

struct LogSoftmaxProgram : RowProgram {
  static constexpr RowTuning kTuning = RowTuning::kLongRows;

  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V max = Max(row, [](V x) { return x; });
    const V log = Log(Sum(row, [=](V x) { return ExpOfTerm(x - max); }));
    // Added to a large `max` first, `log` would be lost.
    row.Write([=](V x) { return (x - max) - log; });
  }
};

class LogSoftmaxKernel final : public Kernel<LogSoftmax> {
 public:
  explicit LogSoftmaxKernel(const Args& args)
      : rows_(Operands(args), args.dim) {
    if (IsFloat8(args.input.dtype())) widen_.emplace(args.out, args.input);
  }

  Status Run(const Args& args) const override {
    if (widen_) {
      INFINI_OPS_RETURN_IF_ERROR(RunCopies(
          std::array{CopyJob{&*widen_, args.out.data(), args.input.data()}}));
    }
    return rows_({}, Operands(args));
  }

 private:
  using Rows = Rowwise<LogSoftmaxProgram, LogSoftmax::kDataTypes, LoadAnyInput>;

  static Rows::Operands Operands(const Args& args) {
    return {args.out, IsFloat8(args.input.dtype()) ? args.out : args.input};
  }

  Rows rows_;
  std::optional<CopyPlan> widen_;  // A GPU's rows cannot load float8.
};

INFINI_OPS_END_KERNEL
