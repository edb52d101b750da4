// The CPU's side of platforms/portable/rowwise.h.

#if defined(INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
#endif

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "hwy/cache_control.h"
#include "infini/ops/runtime/status.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/rows-inl.h"
#include "platforms/cpu/tasks.h"
#include "platforms/portable/row_plan.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

template <class RowKernel, DataTypeSet::Mask kDtypes>
class RowLauncher {
 public:
  RowLauncher(const RowTensors& tensors, int dim)
      : plan_(RowPlan::For<RowKernel>(tensors, dim)),
        parameter_dtype_(plan_.dtype()) {
    VisitDataType<kDtypes>(plan_.dtype(), [&](auto dtype) {
      run_ = &RunRows<dtype(), dtype()>;
      if constexpr (RowKernel::kParameters > 0) {
        for (const Tensor* parameter : tensors.parameters) {
          if (!parameter->defined() || parameter->dtype() == dtype()) continue;
          parameter_dtype_ = ComputeTypeOf(dtype());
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
    const Loop& rows = plan_.rows();
    // Another store has a scale to write for an empty row.
    if (rows.size() == 0 || (plan_.width() == 0 && RowKernel::kKeepsDataType))
      return {};
    RowViews first = plan_.FirstRow<RowKernel::kOperands>(tensors);
    Buffer left_out[std::max(1, RowKernel::kParameters)];
    for (int p = 0; p < RowKernel::kParameters; ++p) {
      if (!first.parameters[p].data)
        first.parameters[p] = Repeated(LeftOutValue(p), left_out[p]);
    }
    const int64_t bytes = (RowKernel::kAddsResidual ? 4 : 2) * rows.size() *
                          first.width * SizeOf(plan_.dtype());
    const Stores stores =
        StoresFor(bytes, first.out().data == first.input().data);
    const int64_t line_bytes =
        RowKernel::kIsGated ? first.width * sizeof(float) : 0;
    std::atomic<bool> has_memory = true;
    ParallelFor(rows.size(), first.width, [&](int64_t begin, int64_t end) {
      Scratch scratch(Scratch::kOfTasks);
      char* const line = line_bytes > 0 ? scratch.Reserve(line_bytes) : nullptr;
      if (line_bytes > 0 && !line) return has_memory.store(false);
      ForEachRun(rows.axes(), begin, end,
                 [&](const Offsets& offsets, int64_t count) {
                   RowViews views = first;
                   Advance(views, offsets);
                   run_(row_kernel, views, rows.inner().strides, count, stores,
                        reinterpret_cast<float*>(line));
                 });
      if (stores == Stores::kStreamed) hwy::FlushStream();
    });
    return has_memory ? Status() : OutOfMemory(line_bytes);
  }

 private:
  // Returns a row of `value`. A narrow one is an array, or each row would spend
  // much of its time on filling one.
  View1D Repeated(float value, Buffer& buffer) const {
    const bool is_narrow = plan_.width() <= kBlock;
    const View1D array = buffer.As(parameter_dtype_);
    Convert({reinterpret_cast<char*>(&value), 0, DataType::kFloat32}, array,
            is_narrow ? plan_.width() : 1);
    return {array.data, is_narrow ? array.stride : 0, array.dtype};
  }

  static HWY_INLINE void Advance(RowViews& views, const Offsets& offsets,
                                 int64_t steps = 1) {
    for (int i = 0; i < RowKernel::kOperands; ++i) {
      if (RowKernel::kCausal && i == RowOperand::kPosition) {
        views.visible += steps * offsets[i];
      } else if (i >= RowKernel::kFirstParameter) {
        views.parameters[i - RowKernel::kFirstParameter].data +=
            steps * offsets[i];
      } else {
        views.operands[i].data += steps * offsets[i];
      }
    }
  }

  template <DataType kDtype, DataType kParameterDtype>
  static void RunRows(RowKernel row_kernel, RowViews views,
                      const Offsets& strides, int64_t count, Stores stores,
                      float* line) {
    for (int64_t i = 0; i < count; ++i, Advance(views, strides)) {
      row_kernel.Prepare(views);
      Row<RowKernel, kDtype, kParameterDtype> row(row_kernel, views, stores,
                                                  line);
      row_kernel(row, views);
    }
  }

  template <DataType kDtype>
  static void RunRowsInLanes(RowKernel row_kernel, RowViews views,
                             const Offsets& strides, int64_t count, Stores,
                             float*) {
    constexpr int64_t kStep = kLanes<Element<kDtype>>;
    for (int64_t i = 0; i < count; i += kStep, Advance(views, strides, kStep)) {
      RowsInLanes<kDtype> rows(views, strides, std::min(kStep, count - i));
      row_kernel(rows, views);
    }
  }

  RowPlan plan_;
  DataType parameter_dtype_;
  void (*run_)(RowKernel, RowViews, const Offsets&, int64_t, Stores,
               float*) = nullptr;
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_ROWWISE_INL_H_
