// The GPU's side of platforms/portable/kernel.h.

#ifndef INFINI_OPS_PLATFORMS_GPU_MATH_CUH_
#define INFINI_OPS_PLATFORMS_GPU_MATH_CUH_

#include <cstdint>
#include <limits>
#include <type_traits>

#include "platforms/gpu/launch.cuh"
#include "platforms/portable/constant.h"

namespace infini::ops::gpu {

template <class V>
inline constexpr bool kIsDouble = std::is_same_v<V, double>;

template <class V>
INFINI_OPS_INLINE V Splat(const Constant& constant) {
  return constant.As<V>();
}

template <class V>
INFINI_OPS_INLINE V Splat(double value) {
  return static_cast<V>(value);
}

template <class V>
INFINI_OPS_INLINE V Select(bool condition, V a, V b) {
  return condition ? a : b;
}

INFINI_OPS_INLINE bool AnyNeighbour(bool condition) {
  return vendor::AnyLane(condition);
}

template <class V>
INFINI_OPS_INLINE V Multiply(V a, V b) {
  return a * b;
}
INFINI_OPS_INLINE int64_t Multiply(int64_t a, int64_t b) {
  return static_cast<uint64_t>(a) * b;
}

INFINI_OPS_INLINE float MulAdd(float a, float b, float c) {
  return fmaf(a, b, c);
}
INFINI_OPS_INLINE double MulAdd(double a, double b, double c) {
  return fma(a, b, c);
}
INFINI_OPS_INLINE int64_t MulAdd(int64_t a, int64_t b, int64_t c) {
  return static_cast<uint64_t>(a) * b + c;
}

template <class V, class... Higher>
INFINI_OPS_INLINE V Polynomial(V x, double lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat<V>(lowest);
  } else {
    return MulAdd(Polynomial(x, higher...), x, Splat<V>(lowest));
  }
}

INFINI_OPS_INLINE float Divide(float a, float b) {
  return vendor::Divide(a, b);
}
INFINI_OPS_INLINE double Divide(double a, double b) { return a / b; }

// Returns `a / (1 + b)`, where `b` is not negative. The reciprocal of a quarter
// of that sum is a normal number, so it needs none of Divide's cases.
INFINI_OPS_INLINE float DivideByOnePlus(float a, float b) {
  return a * (0.25f * vendor::Reciprocal(fmaf(0.25f, b, 0.25f)));
}
INFINI_OPS_INLINE double DivideByOnePlus(double a, double b) {
  return a / (1 + b);
}

INFINI_OPS_INLINE float Rsqrt(float x) { return rsqrtf(x); }
INFINI_OPS_INLINE double Rsqrt(double x) { return rsqrt(x); }

INFINI_OPS_INLINE float Exp(float x) { return expf(x); }
INFINI_OPS_INLINE double Exp(double x) { return exp(x); }

INFINI_OPS_INLINE float FastExp(float x) { return exp2f(x * 1.44269504f); }
INFINI_OPS_INLINE double FastExp(double x) { return exp(x); }

template <class V>
INFINI_OPS_INLINE V ExpOfTerm(V x) {
  return FastExp(x);
}

INFINI_OPS_INLINE float Abs(float x) { return fabsf(x); }
INFINI_OPS_INLINE double Abs(double x) { return fabs(x); }

INFINI_OPS_INLINE float Maximum(float a, float b) { return fmaxf(a, b); }
INFINI_OPS_INLINE double Maximum(double a, double b) { return fmax(a, b); }

INFINI_OPS_INLINE float Pow(float base, float exponent) {
  return powf(base, exponent);
}
INFINI_OPS_INLINE double Pow(double base, double exponent) {
  return pow(base, exponent);
}

INFINI_OPS_INLINE float Erfc(float x) { return erfcf(x); }
INFINI_OPS_INLINE double Erfc(double x) { return erfc(x); }

// The ways to reduce a row.
struct Plus {
  static constexpr double kIdentity = 0;

  template <class V>
  INFINI_OPS_INLINE V operator()(V a, V b) const {
    return a + b;
  }
};

struct Larger {
  static constexpr double kIdentity = -std::numeric_limits<double>::infinity();

  template <class V>
  INFINI_OPS_INLINE V operator()(V a, V b) const {
    return Maximum(a, b);
  }
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_MATH_CUH_
