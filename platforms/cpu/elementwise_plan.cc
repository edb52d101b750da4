#include "platforms/cpu/elementwise_plan.h"

#include <algorithm>

#include "hwy/cache_control.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"
#include "platforms/portable/dispatch.h"

namespace infini::ops::cpu {

ElementwisePlan::ElementwisePlan(DataType result_dtype,
                                 Span<const Tensor*> operands)
    : loop_(operands),
      operand_count_(operands.size()),
      result_dtype_(result_dtype) {
  bool uniform = result_dtype != DataType::kBool;
  for (int i = 0; i < operand_count_; ++i) {
    dtypes_[i] = operands[i]->dtype();
    bytes_ += operands[i]->numel() * SizeOf(dtypes_[i]);
    uniform &= dtypes_[i] == result_dtype;
  }
  array_dtype_ = uniform ? result_dtype : ComputeTypeOf(result_dtype);
  const Axis& inner = loop_.inner();
  for (int i = 0; i < operand_count_; ++i) {
    const bool contiguous =
        inner.size == 1 || inner.strides[i] == SizeOf(dtypes_[i]);
    buffered_[i] = !contiguous || dtypes_[i] != array_dtype_;
  }
  buffered_[0] |= dtypes_[0] != result_dtype;
}

void ElementwisePlan::Run(ArrayFunction function, const void* functor,
                          void* const* data) const {
  const bool direct = buffered_ == decltype(buffered_){};
  const bool in_place = std::count(data, data + operand_count_, data[0]) > 1;
  const Job job{function, functor, data,
                buffered_[0] ? Stores::kCached : StoresFor(bytes_, in_place)};
  ParallelForElements(loop_.size(), [&](int64_t begin, int64_t end) {
    direct ? RunDirect(job, begin, end) : RunBuffered(job, begin, end);
    if (job.stores == Stores::kStreamed) hwy::FlushStream();
  });
}

void ElementwisePlan::RunDirect(const Job& job, int64_t begin,
                                int64_t end) const {
  ForEachRun(loop_.axes(), begin, end,
             [&](const Offsets& offsets, int64_t length) {
               void* arrays[kMaxOperands];
               for (int i = 0; i < operand_count_; ++i)
                 arrays[i] = static_cast<char*>(job.data[i]) + offsets[i];
               job.function(job.functor, arrays, length, job.stores);
             });
}

void ElementwisePlan::RunBuffered(const Job& job, int64_t begin,
                                  int64_t end) const {
  Buffer buffers[kMaxOperands];
  Buffer rounded;
  // A broadcast input is read once, for as long as its buffer holds enough.
  struct {
    const char* source = nullptr;
    int64_t count = 0;
  } held[kMaxOperands];

  const Offsets& strides = loop_.inner().strides;
  ForEachRun(
      loop_.axes(), begin, end, [&](const Offsets& offsets, int64_t length) {
        for (int64_t done = 0; done < length; done += kBlock) {
          const int64_t count = std::min(kBlock, length - done);
          const auto view = [&](int i) {
            return View1D{static_cast<char*>(job.data[i]) + offsets[i],
                          strides[i], dtypes_[i]}
                .From(done);
          };
          void* arrays[kMaxOperands];
          for (int i = 0; i < operand_count_; ++i) {
            const View1D source = view(i);
            arrays[i] = buffered_[i] ? buffers[i].bytes : source.data;
            if (i == 0 || !buffered_[i]) continue;
            if (held[i].source == source.data && held[i].count >= count)
              continue;
            Convert(source, buffers[i].As(array_dtype_), count);
            held[i] = {source.data, count};
          }
          job.function(job.functor, arrays, count, job.stores);
          if (!buffered_[0]) continue;
          View1D result = buffers[0].As(array_dtype_);
          if (dtypes_[0] != result_dtype_ && array_dtype_ != result_dtype_) {
            Convert(result, rounded.As(result_dtype_), count);
            result = rounded.As(result_dtype_);
          }
          Convert(result, view(0), count);
        }
      });
}

}  // namespace infini::ops::cpu
