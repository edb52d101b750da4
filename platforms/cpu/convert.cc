#include "platforms/cpu/convert.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "platforms/cpu/convert.cc"
#include "hwy/foreach_target.h"
#include "platforms/cpu/transform-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <DataType kFrom, DataType kTo>
bool ConvertArray(Strip from, Strip to, int64_t count) {
  if (!from.IsArrayOf(kFrom) || !to.IsArrayOf(kTo)) return false;
  Transform([](Vector<float> x) HWY_ATTR { return x; }, count, Stores::kCached,
            reinterpret_cast<Element<kTo>*>(to.data),
            reinterpret_cast<const Element<kFrom>*>(from.data));
  return true;
}

// Returns false unless these are arrays of float32 and of a half type.
bool ConvertHalves(Strip from, Strip to, int64_t count) {
  return ConvertArray<DataType::kFloat16, DataType::kFloat32>(from, to,
                                                              count) ||
         ConvertArray<DataType::kBFloat16, DataType::kFloat32>(from, to,
                                                               count) ||
         ConvertArray<DataType::kFloat32, DataType::kFloat16>(from, to,
                                                              count) ||
         ConvertArray<DataType::kFloat32, DataType::kBFloat16>(from, to, count);
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {
namespace {

using HWY_NAMESPACE::Element;

constexpr DataTypeSet kConvertible = {
    DataType::kBool,    DataType::kInt8,     DataType::kInt16,
    DataType::kInt32,   DataType::kInt64,    DataType::kUInt8,
    DataType::kUInt16,  DataType::kUInt32,   DataType::kUInt64,
    DataType::kFloat16, DataType::kBFloat16, DataType::kFloat32,
    DataType::kFloat64,
};

template <class To, class From>
To Cast(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (hwy::IsSpecialFloat<From>()) {
    return Cast<To>(hwy::ConvertScalarTo<float>(value));
  } else if constexpr (hwy::IsSpecialFloat<To>()) {
    return hwy::ConvertScalarTo<To>(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void ConvertEach(Strip from, Strip to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    // A bool in a user's memory may be any byte.
    std::conditional_t<std::is_same_v<From, bool>, uint8_t, From> bits;
    std::memcpy(&bits, from.From(i).data, sizeof(bits));
    const To value = Cast<To>(static_cast<From>(bits));
    std::memcpy(to.From(i).data, &value, sizeof(value));
  }
}

bool ConvertHalves(Strip from, Strip to, int64_t count) {
#define INFINI_OPS_IN_TARGET(space) space::ConvertHalves(from, to, count)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace

void Convert(Strip from, Strip to, int64_t count) {
  if (count > 1 && from.stride == 0 && to.IsArrayOf(to.dtype)) {
    Convert(from, to, 1);
    for (int64_t done = 1; done < count; done *= 2) {
      std::memcpy(to.From(done).data, to.data,
                  std::min(done, count - done) * to.stride);
    }
  } else if (!ConvertHalves(from, to, count)) {
    VisitDataType<kConvertible>(from.dtype, [&](auto from_dtype) {
      VisitDataType<kConvertible>(to.dtype, [&](auto to_dtype) {
        ConvertEach<Element<decltype(from_dtype)::value>, Element<to_dtype()>>(
            from, to, count);
      });
    });
  }
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
