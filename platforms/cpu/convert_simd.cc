#include "platforms/cpu/convert_simd.h"

#include <algorithm>
#include <cstring>

#include "platforms/cpu/convert.h"
#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "platforms/cpu/convert_simd.cc"
#include "hwy/foreach_target.h"
#include "platforms/cpu/quantize-inl.h"
#include "platforms/cpu/transform-inl.h"

INFINI_OPS_BEGIN_KERNEL

constexpr DataTypeSet kFloats = {DataType::kFloat16, DataType::kBFloat16,
                                 DataType::kFloat32};

template <class From, class To>
void ConvertArray(const From* from, To* to, int64_t count, Stores stores) {
  Transform([](Vector<float> x) HWY_ATTR { return x; }, count, stores, to,
            from);
}

bool ConvertFloats(const View1D& from, const View1D& to, int64_t count,
                   Stores stores) {
  if (!from.IsArrayOf(from.dtype) || !to.IsArrayOf(to.dtype)) return false;
  VisitDataType<kFloats>(from.dtype, [&](auto from_dtype) {
    VisitDataType<kFloats>(to.dtype, [&](auto to_dtype) {
      ConvertArray(
          reinterpret_cast<const Element<decltype(from_dtype)::value>*>(
              from.data),
          reinterpret_cast<Element<to_dtype()>*>(to.data), count, stores);
    });
  });
  return kFloats.contains(from.dtype) && kFloats.contains(to.dtype);
}

void FillBytes(uint64_t word, char* to, int64_t bytes, Stores stores) {
  Transform([=]() HWY_ATTR { return hn::Set(Tag<uint64_t>(), word); },
            bytes / 8, stores, reinterpret_cast<uint64_t*>(to));
  std::memcpy(to + bytes / 8 * 8, &word, bytes % 8);
}

void CopyBytes(const char* from, char* to, int64_t bytes, Stores stores) {
  Transform([](Vector<uint8_t> x) HWY_ATTR { return x; }, bytes, stores,
            reinterpret_cast<uint8_t*>(to),
            reinterpret_cast<const uint8_t*>(from));
}

template <class T>
void QuantizeArray(const T* from, uint8_t* to, size_t count, float scale,
                   Float8Format format) {
  for (size_t i = 0; i < count; i += kLanes<T>) {
    const size_t lanes = std::min(kLanes<T>, count - i);
    auto value = Load(from + i, lanes);
    if (scale != 1) value = value / hn::Set(Tag<float>(), scale);
    StoreFloat8(value, format, to + i, lanes);
  }
}

void Quantize(View1D from, uint8_t* to, int64_t count, float scale,
              Float8Format format) {
  if (kFloats.contains(from.dtype) && from.IsArrayOf(from.dtype)) {
    return VisitDataType<kFloats>(from.dtype, [&](auto dtype) {
      QuantizeArray(reinterpret_cast<const Element<dtype()>*>(from.data), to,
                    count, scale, format);
    });
  }
  Buffer buffer;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t size = std::min(kBlock, count - start);
    Convert(from.From(start), buffer.As(DataType::kFloat32), size);
    QuantizeArray(reinterpret_cast<const float*>(buffer.bytes), to + start,
                  size, scale, format);
  }
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

bool ConvertFloats(const View1D& from, const View1D& to, int64_t count,
                   Stores stores) {
#define INFINI_OPS_IN_TARGET(space) \
  space::ConvertFloats(from, to, count, stores)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
#undef INFINI_OPS_IN_TARGET
}

void FillBytes(uint64_t word, char* to, int64_t bytes, Stores stores) {
#define INFINI_OPS_IN_TARGET(space) space::FillBytes(word, to, bytes, stores)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
#undef INFINI_OPS_IN_TARGET
}

void CopyBytes(const char* from, char* to, int64_t bytes, Stores stores) {
#define INFINI_OPS_IN_TARGET(space) space::CopyBytes(from, to, bytes, stores)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
#undef INFINI_OPS_IN_TARGET
}

void Quantize(View1D from, uint8_t* to, int64_t count, float scale,
              Float8Format format) {
#define INFINI_OPS_IN_TARGET(space) \
  space::Quantize(from, to, count, scale, format)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
#undef INFINI_OPS_IN_TARGET
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
