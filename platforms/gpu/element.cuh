// The types of elements on a GPU, and access to one whose dtype is known only
// at run time.

#ifndef INFINI_OPS_PLATFORMS_GPU_ELEMENT_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ELEMENT_CUH_

#include <cstdint>
#include <type_traits>

#include "platforms/gpu/launch.cuh"
#include "platforms/portable/cast.h"
#include "platforms/portable/dispatch.h"

namespace infini::ops::gpu {

template <DataType kDtype>
using Element = ElementType<kDtype, vendor::Float16, vendor::BFloat16>;

// The type that elements of type `T` are computed in.
template <class T>
using Compute = std::conditional_t<
    std::is_integral_v<T>, int64_t,
    std::conditional_t<std::is_same_v<T, double>, double, float>>;

// Calls `visit` with a null pointer to the element type of `dtype`, if that is
// one of `kDtypes`.
template <DataTypeSet::Mask kDtypes, class Visit>
INFINI_OPS_INLINE void VisitElement(DataType dtype, Visit visit) {
  switch (dtype) {
#define INFINI_OPS_CASE(name)                                    \
  case DataType::name:                                           \
    if constexpr (DataTypeSet(kDtypes).contains(DataType::name)) \
      visit(static_cast<Element<DataType::name>*>(nullptr));     \
    return
    INFINI_OPS_CASE(kBool);
    INFINI_OPS_CASE(kInt8);
    INFINI_OPS_CASE(kInt16);
    INFINI_OPS_CASE(kInt32);
    INFINI_OPS_CASE(kInt64);
    INFINI_OPS_CASE(kUInt8);
    INFINI_OPS_CASE(kUInt16);
    INFINI_OPS_CASE(kUInt32);
    INFINI_OPS_CASE(kUInt64);
    INFINI_OPS_CASE(kFloat8E4M3);
    INFINI_OPS_CASE(kFloat8E5M2);
    INFINI_OPS_CASE(kFloat16);
    INFINI_OPS_CASE(kBFloat16);
    INFINI_OPS_CASE(kFloat32);
    INFINI_OPS_CASE(kFloat64);
#undef INFINI_OPS_CASE
  }
}

template <class V, DataTypeSet::Mask kDtypes = kNumbers>
INFINI_OPS_INLINE V LoadAs(const void* from, DataType dtype) {
  V value{};
  VisitElement<kDtypes>(dtype, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    // A bool in a user's memory may be any byte.
    using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
    value = CastTo<V>(CastTo<T>(*static_cast<const Stored*>(from)));
  });
  return value;
}

// Widens an element of a half type or float32. A thread that reads the bits and
// calls this later does not wait for one load before the next.
INFINI_OPS_INLINE float FloatFromBits(uint32_t bits, DataType dtype) {
  const float half = CastTo<float>(BitCast<vendor::Float16, uint16_t>(bits));
  const int shift = dtype == DataType::kFloat32 ? 0 : 16;
  return dtype == DataType::kFloat16 ? half : BitCast<float>(bits << shift);
}

template <DataTypeSet::Mask kDtypes = kNumbers, class V>
INFINI_OPS_INLINE void StoreAs(V value, void* to, DataType dtype) {
  VisitElement<kDtypes>(dtype, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    *static_cast<T*>(to) = CastTo<T>(value);
  });
}

template <class V>
INFINI_OPS_INLINE V RoundTo(V value, DataType dtype) {
  VisitElement<kNumbers>(dtype, [&](auto* type) {
    value = CastTo<V>(CastTo<std::remove_pointer_t<decltype(type)>>(value));
  });
  return value;
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ELEMENT_CUH_
