#include "platforms/cpu/convert.h"

#include <cstring>
#include <type_traits>

#include "hwy/base.h"
#include "platforms/cpu/convert_simd.h"
#include "platforms/portable/dispatch.h"

namespace infini::ops::cpu {
namespace {

template <DataType kDtype>
using Element = ElementType<kDtype, hwy::float16_t, hwy::bfloat16_t>;

// Highway's half types have no conversions of their own.
template <class To, class From>
To CastElement(From value) {
  if constexpr (hwy::IsSpecialFloat<From>()) {
    return CastElement<To>(hwy::ConvertScalarTo<float>(value));
  } else if constexpr (hwy::IsSpecialFloat<To>()) {
    return hwy::ConvertScalarTo<To>(CastTo<float>(value));
  } else {
    return CastTo<To>(value);
  }
}

// With a fixed count and its own arrays, this is easy to vectorize.
template <class From, class To, int kCount>
void ConvertFew(const char* from, char* to) {
  // A bool in a user's memory may be any byte.
  std::conditional_t<std::is_same_v<From, bool>, uint8_t, From> in[kCount];
  To out[kCount];
  std::memcpy(static_cast<void*>(in), from, sizeof(in));
  for (int i = 0; i < kCount; ++i)
    out[i] = CastElement<To>(static_cast<From>(in[i]));
  std::memcpy(to, out, sizeof(out));
}

template <class From, class To>
void ConvertEach(View1D from, View1D to, int64_t count) {
  int64_t i = 0;
  if constexpr (std::is_arithmetic_v<From> && std::is_arithmetic_v<To>) {
    constexpr int kFew = 16;
    if (from.stride == sizeof(From) && to.stride == sizeof(To)) {
      for (; i + kFew <= count; i += kFew)
        ConvertFew<From, To, kFew>(from.From(i).data, to.From(i).data);
    }
  }
  if constexpr (std::is_same_v<From, To> && std::is_unsigned_v<To>) {
    // One wide store for several loads.
    constexpr int kFew = 16 / sizeof(To);
    for (; to.stride == sizeof(To) && i + kFew <= count; i += kFew) {
      To few[kFew];
#pragma GCC unroll 16
      for (int k = 0; k < kFew; ++k)
        std::memcpy(&few[k], from.From(i + k).data, sizeof(To));
      std::memcpy(to.From(i).data, few, sizeof(few));
    }
  }
#pragma GCC unroll 4
  for (; i < count; ++i)
    ConvertFew<From, To, 1>(from.From(i).data, to.From(i).data);
}

void Repeat(const View1D& from, const View1D& to, int64_t count,
            Stores stores) {
  uint64_t word = 0;
  Convert(from, {reinterpret_cast<char*>(&word), to.stride, to.dtype}, 1);
  for (int bits = 8 * to.stride; bits < 64; bits *= 2) word |= word << bits;
  FillBytes(word, to.data, count * to.stride, stores);
}

void ConvertAny(const View1D& from, const View1D& to, int64_t count) {
  const auto kind = [&](DataType dtype) {
    return from.dtype == to.dtype ? BitsOf(dtype) : dtype;
  };
  VisitDataType<kAllDataTypes>(kind(from.dtype), [&](auto from_dtype) {
    VisitDataType<kAllDataTypes>(kind(to.dtype), [&](auto to_dtype) {
      ConvertEach<Element<decltype(from_dtype)::value>, Element<to_dtype()>>(
          from, to, count);
    });
  });
}

}  // namespace

void Convert(const View1D& from, const View1D& to, int64_t count,
             Stores stores) {
  if (count == 0) return;
  if (count > 1 && to.IsArrayOf(to.dtype)) {
    if (from.stride == 0) return Repeat(from, to, count, stores);
    if (from.IsArrayOf(to.dtype)) {
      // The library's copy is quicker to start, and ours once it is under way.
      constexpr int64_t kLong = 1 << 20;
      const int64_t bytes = count * to.stride;
      return bytes < kLong ? void(std::memmove(to.data, from.data, bytes))
                           : CopyBytes(from.data, to.data, bytes, stores);
    }
    // Equal dtypes keep their bits, which rounding would change for infinity
    // and NaN.
    if (IsFloat8(to.dtype) && from.dtype != to.dtype) {
      return Quantize(from, reinterpret_cast<uint8_t*>(to.data), count, 1,
                      Float8Format::Of(to.dtype));
    }
    if (ConvertFloats(from, to, count, stores)) return;
  }
  ConvertAny(from, to, count);
}

}  // namespace infini::ops::cpu
