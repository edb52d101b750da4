// Rows of probabilities on the CPU.

#if defined(INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_PROBS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_PROBS_INL_H_
#undef INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_PROBS_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_PROBS_INL_H_
#endif

#include <algorithm>
#include <cfloat>
#include <cstdint>

#include "platforms/cpu/math-inl.h"
#include "platforms/cpu/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// NaN and negative numbers count as 0, and infinity as the largest float.
HWY_INLINE Vector<float> AsProbs(Vector<float> x) {
  using V = Vector<float>;
  return hn::IfThenElseZero(x > Splat<V>(0), hn::Min(x, Splat<V>(FLT_MAX)));
}

// Stores `function` of each of `count` probabilities.
template <class Function>
HWY_INLINE void MapProbs(Function function, const View1D& from, int64_t count,
                         float* to) {
  Buffer buffer;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t length = std::min(kBlock, count - start);
    Transform([&](Vector<float> x)
                  INFINI_OPS_INLINE_LAMBDA { return function(AsProbs(x)); },
              length, Stores::kCached, to + start,
              AsArray<DataType::kFloat32>(from.From(start), length, buffer));
  }
}

inline void LoadProbs(const View1D& from, int64_t count, float* to) {
  MapProbs([](Vector<float> x) INFINI_OPS_INLINE_LAMBDA { return x; }, from,
           count, to);
}

// Returns the sum of the probabilities that are at least `least`.
inline double MassFrom(const float* probs, int64_t count, float least) {
  const Tag<double> doubles;
  Vector<double> low = hn::Zero(doubles), high = low;
  ForEachVector<kLanes<float>>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        Vector<float> x = Load(probs + i, lanes);
        x = hn::IfThenElseZero(x >= hn::Set(Tag<float>(), least), x);
        low += hn::PromoteLowerTo(doubles, x);
        high += hn::PromoteUpperTo(doubles, x);
      });
  return hn::ReduceSum(doubles, low + high);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_CPU_PROBS_INL_H_
