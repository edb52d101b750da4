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

template <class RowKernel, DataTypeSet::Mask kDtypes>
class RowLauncher {
 public:
  RowLauncher(const RowTensors& tensors, int dim)
      : plan_(RowPlan::For<RowKernel>(tensors, dim)) {
    VisitDataType<kDtypes>(plan_.dtype(), [&](auto dtype) {
      run_ = &RunRows<dtype(), dtype()>;
      if constexpr (RowKernel::kParameters > 0) {
        for (const Tensor* parameter : tensors.parameters) {
          if (parameter->defined() && parameter->dtype() != dtype())
            run_ = &RunRows<dtype(), ComputeTypeOf(dtype())>;
        }
      }
      if constexpr (RowKernel::kAnyInput) {
        if (plan_.side_by_side()) run_ = &RunRowsInLanes<dtype()>;
      }
    });
  }

  Status operator()(const RowKernel& row_kernel,
                    const RowTensors& tensors) const {
    // Another store has a scale to write for an empty row.
    if (plan_.width() == 0 && RowKernel::kKeepsDataType) return {};
    RowViews first = plan_.FirstRow<RowKernel::kOperands>(tensors);
    // Adding -0 changes nothing, not even -0.
    float defaults[] = {1, -0.0f};
    for (int i = 0; i < RowKernel::kParameters; ++i) {
      if (!first.parameters[i].data)
        first.parameters[i] = {reinterpret_cast<char*>(&defaults[i]), 0,
                               DataType::kFloat32};
    }
    const Loop& rows = plan_.rows();
    const int64_t bytes = (RowKernel::kAddsResidual ? 4 : 2) * rows.size() *
                          first.width * SizeOf(plan_.dtype());
    const Stores stores =
        StoresFor(bytes, first.out().data == first.input().data);
    ParallelFor(rows.size(), first.width, [&](int64_t begin, int64_t end) {
      ForEachRun(rows.axes(), begin, end,
                 [&](const Offsets& offsets, int64_t count) {
                   RowViews views = first;
                   Advance(views, offsets);
                   run_(row_kernel, views, rows.inner().strides, count, stores);
                 });
      if (stores == Stores::kStreamed) hwy::FlushStream();
    });
    return {};
  }

 private:
  static HWY_INLINE void Advance(RowViews& views, const Offsets& offsets,
                                 int64_t steps = 1) {
    for (int i = 0; i < RowKernel::kOperands; ++i) {
      if (RowKernel::kCausal && i == RowOperand::kPosition) {
        views.visible += steps * offsets[i];
      } else {
        views.operands[i].data += steps * offsets[i];
      }
    }
  }

  template <DataType kDtype, DataType kParameterDtype>
  static void RunRows(RowKernel row_kernel, RowViews views,
                      const Offsets& strides, int64_t count, Stores stores) {
    for (int64_t i = 0; i < count; ++i, Advance(views, strides)) {
      Row<RowKernel, kDtype, kParameterDtype> row(views, stores);
      row_kernel(row, views);
    }
  }

  template <DataType kDtype>
  static void RunRowsInLanes(RowKernel row_kernel, RowViews views,
                             const Offsets& strides, int64_t count, Stores) {
    constexpr int64_t kStep = kLanes<Element<kDtype>>;
    for (int64_t i = 0; i < count; i += kStep, Advance(views, strides, kStep)) {
      RowsInLanes<kDtype> rows(views, strides, std::min(kStep, count - i));
      row_kernel(rows, views);
    }
  }

  RowPlan plan_;
  void (*run_)(RowKernel, RowViews, const Offsets&, int64_t, Stores) = nullptr;
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
