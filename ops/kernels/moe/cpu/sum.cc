#include "ops/kernels/moe/sum.h"

#include <algorithm>
#include <cstdint>

#include "platforms/cpu/parallel.h"
#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/moe/cpu/sum.cc"
#include "hwy/foreach_target.h"
#include "platforms/cpu/dot-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

// Sets `to` to the sum of `from` and then of each run. No `from` is zeros.
template <class T, class To>
HWY_INLINE void AddRuns(const float* from, Span<const T*> runs, int64_t length,
                        int64_t ahead, To* to) {
  ForEachVector<kLanes<float>>(
      length, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        Vector<float> sum = from ? Load(from + i, lanes) : hn::Zero(Tag<T>());
        for (const T* run : runs) {
          __builtin_prefetch(reinterpret_cast<const char*>(run + i) + ahead);
          sum += Load(run + i, lanes);
        }
        Store(sum, to + i, lanes);
      });
}

template <DataType kDtype>
void SumToken(const Terms& terms, int64_t token) {
  using T = Element<kDtype>;
  constexpr size_t kTogether =
      8;  // Memory serves several runs faster than one.
  // What to prefetch, in bytes. A short run ends before that would arrive.
  const int64_t ahead = terms.width < 256 ? 2 * terms.input.stride : 512;
  Buffer buffers[kTogether];
  HWY_ALIGN float sums[kBlock];
  for (int64_t start = 0; start < terms.width; start += kBlock) {
    const int64_t length = std::min(kBlock, terms.width - start);
    const float* earlier = nullptr;
    const T* runs[kTogether];
    size_t count = 0;
    for (int64_t term = 0; term < terms.count; ++term) {
      if (!terms.Counts(terms.ids[token].data, term)) continue;
      if (count == kTogether) {
        AddRuns<T>(earlier, {runs, count}, length, ahead, sums);
        earlier = sums;
        count = 0;
      }
      const View1D from = terms.At(token, term).From(start);
      runs[count] = AsArray<kDtype>(from, length, buffers[count]);
      ++count;
    }
    const View1D out = terms.output[token].From(start);
    if (out.IsArrayOf(kDtype)) {
      AddRuns<T>(earlier, {runs, count}, length, ahead,
                 reinterpret_cast<T*>(out.data));
    } else {
      AddRuns<T>(earlier, {runs, count}, length, ahead, sums);
      Convert(ViewOf(sums), out, length);
    }
  }
}

Status SumTokens(const Terms& terms) {
  VisitDataType<kHalfAndSingle>(terms.input.first.dtype, [&](auto dtype) {
    ParallelFor(terms.tokens, terms.count * terms.width,
                [&](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i)
                    SumToken<decltype(dtype)::value>(terms, i);
                });
  });
  return {};
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

Status SumChoices(const Terms& terms) {
  if (terms.tokens == 0 || terms.width == 0) return {};
#define INFINI_OPS_IN_TARGET(space) space::SumTokens(terms)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
