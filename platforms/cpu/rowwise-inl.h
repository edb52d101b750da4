// The CPU's side of platforms/portable/rowwise.h.

#if defined(INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "hwy/cache_control.h"
#include "infini/ops/runtime/status.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/rows-inl.h"
#include "platforms/portable/row_plan.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

template <class Program, DataTypeSet::Mask kDtypes>
class Rowwise {
 public:
  explicit Rowwise(const RowOperands& operands, int dim = -1)
      : plan_(operands, dim, Program::kCausal) {
    VisitDataType<kDtypes>(operands.out.dtype(), [&](auto dtype) {
      run_ = &RunRows<dtype(), dtype()>;
      if constexpr (Program::kParameters > 0) {
        for (const Tensor* parameter : {&operands.weight, &operands.bias}) {
          if (parameter->defined() && parameter->dtype() != dtype())
            run_ = &RunRows<dtype(), ComputeTypeOf(dtype())>;
        }
      }
      if constexpr (Program::kAnyInput) {
        if (plan_.side_by_side()) run_ = &RunRowsInLanes<dtype()>;
      }
    });
  }

  Status operator()(const Program& program, const RowOperands& operands) const {
    if (plan_.width() == 0) return {};
    RowViews first = plan_.FirstRow(operands);
    // Adding -0 changes nothing, not even -0.
    float defaults[] = {1, -0.0f};
    for (int i = 0; i < Program::kParameters; ++i) {
      if (!first.parameters[i].data)
        first.parameters[i] = {reinterpret_cast<char*>(&defaults[i]), 0,
                               DataType::kFloat32};
    }
    const Loop& rows = plan_.rows();
    const int64_t bytes = (Program::kAddsResidual ? 4 : 2) * rows.size() *
                          first.width * SizeOf(first.out.dtype);
    const Stores stores = StoresFor(bytes, first.out.data == first.input.data);
    ParallelFor(rows.size(), first.width, [&](int64_t begin, int64_t end) {
      ForEachRun(rows.axes(), begin, end,
                 [&](const Offsets& offsets, int64_t count) {
                   RowViews views = first;
                   Advance(views, offsets);
                   run_(program, views, rows.inner().strides, count, stores);
                 });
      if (stores == Stores::kStreamed) hwy::FlushStream();
    });
    return {};
  }

 private:
  static HWY_INLINE void Advance(RowViews& views, const Offsets& offsets,
                                 int64_t steps = 1) {
    views.out.data += steps * offsets[RowPlan::kOut];
    views.input.data += steps * offsets[RowPlan::kInput];
    if constexpr (Program::kCausal)
      views.visible += steps * offsets[RowPlan::kPosition];
    if constexpr (Program::kAddsResidual) {
      views.residual.data += steps * offsets[RowPlan::kResidual];
      views.residual_out.data += steps * offsets[RowPlan::kResidualOut];
    }
  }

  template <DataType kDtype, DataType kParameterDtype>
  static void RunRows(Program program, RowViews views, const Offsets& strides,
                      int64_t count, Stores stores) {
    for (int64_t i = 0; i < count; ++i, Advance(views, strides)) {
      Row<Program, kDtype, kParameterDtype> row(views, stores);
      program(row);
    }
  }

  template <DataType kDtype>
  static void RunRowsInLanes(Program program, RowViews views,
                             const Offsets& strides, int64_t count, Stores) {
    constexpr int64_t kStep = kLanes<Element<kDtype>>;
    for (int64_t i = 0; i < count; i += kStep, Advance(views, strides, kStep)) {
      RowsInLanes<kDtype> rows(views, strides, std::min(kStep, count - i));
      program(rows);
    }
  }

  RowPlan plan_;
  void (*run_)(Program, RowViews, const Offsets&, int64_t, Stores) = nullptr;
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
