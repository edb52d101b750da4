// The CPU's side of StoreQuantized and QuantizeKernel.

#if defined(INFINI_OPS_OPS_KERNELS_QUANTIZATION_CPU_ROWS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_QUANTIZATION_CPU_ROWS_INL_H_
#undef INFINI_OPS_OPS_KERNELS_QUANTIZATION_CPU_ROWS_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_CPU_ROWS_INL_H_
#endif

#include <cstddef>
#include <cstdint>

#include "ops/kernels/quantization/quantization.h"
#include "platforms/cpu/quantize-inl.h"
#include "platforms/cpu/rows-inl.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

template <class Row>
bool LeadsRow(Row&) {
  return true;
}

template <class Row, class Function>
HWY_INLINE float LargestSize(Row& row, Function function) {
  const Tag<int32_t> words;
  auto largest = hn::Zero(words);
  row.ForEachBlock(function, [&](View1D, int64_t count,
                                 auto result) INFINI_OPS_INLINE_LAMBDA {
    ForEachVector<kLanes<float>>(
        count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          auto sizes =
              hn::BitCast(words, result(i, lanes)) & hn::Set(words, kSizeBits);
          if (lanes < int64_t{kLanes<float>})
            sizes = hn::IfThenElseZero(hn::FirstN(words, lanes), sizes);
          largest = hn::Max(largest, sizes);
        });
  });
  return BitCast<float>(hn::ReduceMax(words, largest));
}

template <class Row, class Function, class Rule>
HWY_INLINE void WriteQuantized(Row& row, Function function, float scale,
                               Rule rule) {
  constexpr auto kFormat = Float8Format::Saturating(DataType::kFloat8E4M3);
  Buffer buffer;
  row.ForEachBlock(function, [&](View1D out, int64_t count,
                                 auto result) INFINI_OPS_INLINE_LAMBDA {
    const bool is_direct = out.stride == 1;
    char* const to = is_direct ? out.data : buffer.bytes;
    ForEachVector<kLanes<float>>(
        count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          const auto scaled = result(i, lanes) / hn::Set(Tag<float>(), scale);
          if (rule.dtype == DataType::kInt8) {
            StoreInt8(scaled, to + i, lanes);
          } else {
            StoreFloat8(scaled, kFormat, to + i, lanes);
          }
        });
    if (!is_direct) Convert(buffer.As(rule.dtype), out, count);
  });
}

constexpr size_t WorkspaceForScratch(size_t) { return 0; }

template <class Use>
Status WithScratch(Device, size_t bytes, Use use) {
  Scratch scratch(Scratch::kOfCall);
  char* const memory = scratch.Reserve(bytes);
  return memory ? use(memory) : OutOfMemory(bytes);
}

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_CPU_ROWS_INL_H_
