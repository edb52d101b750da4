// The RMS norm, for the workers of a StagedKernel.

// No include guard: it is read once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/kernels/staged_rows/staged_rows-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Returns it in each lane. The order is rms_norm's: four totals, so that no
// step waits for the one before, for a block at a time.
template <class T>
HWY_INLINE Floats SumOfSquares(const T* x, int64_t width) {
  constexpr int64_t kStep = kLanes<float>;
  const auto square = [x](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
    const Floats value = Load(x + i, lanes);
    return value * value;
  };
  Floats total = Splat<Floats>(0);
  for (int64_t start = 0; start < width; start += kBlock) {
    const int64_t end = std::min(start + kBlock, width);
    Floats a = Splat<Floats>(0), b = a, c = a, d = a;
    int64_t i = start;
    for (; i + 4 * kStep <= end; i += 4 * kStep) {
      a += square(i, kStep);
      b += square(i + kStep, kStep);
      c += square(i + 2 * kStep, kStep);
      d += square(i + 3 * kStep, kStep);
    }
    for (; i < end; i += kStep) a += square(i, std::min(kStep, end - i));
    total += (a + b) + (c + d);
  }
  return Plus::OfLanes(total);
}

HWY_INLINE Floats InverseRms(Floats sum_of_squares, int64_t width, float eps) {
  return Rsqrt(sum_of_squares / Splat<Floats>(width) + Splat<Floats>(eps));
}

// Returns a line with what a norm multiplies by: ones, if `weight` is left out.
HWY_INLINE const float* WeightsOf(const Tensor& weight, int64_t width,
                                  bool is_zero_centered, Staging& staging) {
  float* const line = staging.LineOf(weight, width, 1);
  if (is_zero_centered && weight.defined()) {
    Transform([](Floats w)
                  INFINI_OPS_INLINE_LAMBDA { return w + Splat<Floats>(1); },
              width, Stores::kCached, line, line);
  }
  return line;
}

INFINI_OPS_END_KERNEL
