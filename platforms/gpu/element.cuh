// Elements on a GPU: their types, 16-byte packs of them, and the functions that
// formulas call.

#ifndef INFINI_OPS_PLATFORMS_GPU_ELEMENT_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ELEMENT_CUH_

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "platforms/gpu/launch.cuh"
#include "platforms/portable/constant.h"
#include "platforms/portable/dispatch.h"

namespace infini::ops::gpu {

template <DataType kDtype>
using Element = ElementType<kDtype, vendor::Float16, vendor::BFloat16>;

// The type that elements of type `T` are computed in.
template <class T>
using Compute = std::conditional_t<
    std::is_integral_v<T>, int64_t,
    std::conditional_t<std::is_same_v<T, double>, double, float>>;

// Half types convert by way of float32, to nearest even.
template <class To, class From>
__host__ __device__ __forceinline__ To Cast(From value) {
  if constexpr (std::is_arithmetic_v<To> && std::is_arithmetic_v<From>) {
    return static_cast<To>(value);
  } else {
    return static_cast<To>(static_cast<float>(value));
  }
}

// Calls `visit` with a null pointer to the element type of `dtype`.
template <class Visit>
__host__ __device__ __forceinline__ void VisitElement(DataType dtype,
                                                      Visit visit) {
  switch (dtype) {
#define INFINI_OPS_CASE(name) \
  case DataType::name:        \
    return visit(static_cast<Element<DataType::name>*>(nullptr))
    INFINI_OPS_CASE(kBool);
    INFINI_OPS_CASE(kInt8);
    INFINI_OPS_CASE(kInt16);
    INFINI_OPS_CASE(kInt32);
    INFINI_OPS_CASE(kInt64);
    INFINI_OPS_CASE(kUInt8);
    INFINI_OPS_CASE(kUInt16);
    INFINI_OPS_CASE(kUInt32);
    INFINI_OPS_CASE(kUInt64);
    INFINI_OPS_CASE(kFloat16);
    INFINI_OPS_CASE(kBFloat16);
    INFINI_OPS_CASE(kFloat32);
    INFINI_OPS_CASE(kFloat64);
#undef INFINI_OPS_CASE
    default:
      return;
  }
}

// These three take the dtype at run time.
template <class V>
__host__ __device__ __forceinline__ V LoadAs(const void* from, DataType dtype) {
  V value{};
  VisitElement(dtype, [&](auto* type) {
    value = Cast<V>(
        *static_cast<const std::remove_pointer_t<decltype(type)>*>(from));
  });
  if (dtype == DataType::kBool)
    value = *static_cast<const uint8_t*>(from) != 0;  // Any byte.
  return value;
}

template <class V>
INFINI_OPS_INLINE void StoreAs(V value, void* to, DataType dtype) {
  VisitElement(dtype, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    *static_cast<T*>(to) = Cast<T>(value);
  });
}

template <class V>
INFINI_OPS_INLINE V RoundTo(V value, DataType dtype) {
  VisitElement(dtype, [&](auto* type) {
    value = Cast<V>(Cast<std::remove_pointer_t<decltype(type)>>(value));
  });
  return value;
}

// The widest access that a thread can make.
inline constexpr int kPackBytes = 16;

template <class T>
inline constexpr int kPackSize = kPackBytes / sizeof(T);

// Consecutive elements. A multiple of 16 bytes of them moves 16 bytes at a
// time, and so needs an address that is a multiple of 16.
template <class T, int kSize = kPackSize<T>>
class Pack {
 public:
  static INFINI_OPS_INLINE Pack Load(const void* from) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      pack.words_[i] = static_cast<const Word*>(from)[i];
    return pack;
  }

  // Returns the pack whose element k is `element(k)`.
  template <class Function>
  static INFINI_OPS_INLINE Pack From(Function element) {
    T elements[kSize];
#pragma unroll
    for (int k = 0; k < kSize; ++k) elements[k] = element(k);
    Pack pack;
    memcpy(static_cast<void*>(pack.words_), elements, sizeof(elements));
    return pack;
  }

  static INFINI_OPS_INLINE Pack Filled(T value) {
    return From([=](int) { return value; });
  }

  INFINI_OPS_INLINE void Store(void* to) const {
    static_assert(kWords == 1);
    *static_cast<Word*>(to) = words_[0];
  }

  // Returns a copy that is unpacked here and no earlier. Left alone, the
  // compiler unpacks right after the load, which stalls the next load and
  // doubles the registers that half types take.
  INFINI_OPS_INLINE Pack Now() const {
    Pack pack = *this;
    if constexpr (sizeof(T) < 4 && std::is_same_v<Word, uint4>) {
#pragma unroll
      for (uint4& word : pack.words_) {
        word = {vendor::Opaque(word.x), vendor::Opaque(word.y),
                vendor::Opaque(word.z), vendor::Opaque(word.w)};
      }
    }
    return pack;
  }

  INFINI_OPS_INLINE T operator[](int k) const {
    T elements[kSize];
    memcpy(static_cast<void*>(elements), words_, sizeof(elements));
    return elements[k];
  }

 private:
  // An array of `T` would take a register for each element, however small.
  using Word =
      std::conditional_t<kSize * sizeof(T) % kPackBytes == 0, uint4, T>;
  static constexpr int kWords = kSize * sizeof(T) / sizeof(Word);

  Word words_[kWords];
};

template <class V>
INFINI_OPS_INLINE V Splat(const Constant& constant) {
  return constant.As<V>();
}

template <class V>
INFINI_OPS_INLINE V Splat(int value) {
  return value;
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

INFINI_OPS_INLINE float Divide(float a, float b) {
  return vendor::Divide(a, b);
}
INFINI_OPS_INLINE double Divide(double a, double b) { return a / b; }

INFINI_OPS_INLINE float Rsqrt(float x) { return rsqrtf(x); }
INFINI_OPS_INLINE double Rsqrt(double x) { return rsqrt(x); }

INFINI_OPS_INLINE float Exp(float x) { return expf(x); }
INFINI_OPS_INLINE double Exp(double x) { return exp(x); }

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ELEMENT_CUH_
