#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/kernels/quantization/quantizer.h"
#include "platforms/cpu/parallel.h"
#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/quantization/cpu/quantize.cc"
#include "hwy/foreach_target.h"
#include "platforms/cpu/dot-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

using V = Vector<float>;

template <DataType kDtype>
int32_t LargestBits(View1D row, int64_t width) {
  const Tag<int32_t> words;
  auto largest = hn::Zero(words);
  Buffer buffer;
  for (int64_t start = 0; start < width; start += kBlock) {
    const int64_t count = std::min(kBlock, width - start);
    const auto* x = AsArray<kDtype>(row.From(start), count, buffer);
    ForEachVector<kLanes<float>>(
        count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          largest = hn::Max(largest, hn::BitCast(words, Load(x + i, lanes)) &
                                         hn::Set(words, kSizeBits));
        });
  }
  return hn::ReduceMax(words, largest);
}

template <class T>
void ToInt8(const T* from, int8_t* to, int64_t count, float scale) {
  const hn::Rebind<int8_t, Tag<float>> bytes;
  ForEachVector<kLanes<float>>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        const V x = Load(from + i, lanes) / Splat<V>(scale);
        const V clamped = hn::IfThenZeroElse(
            hn::IsNaN(x), hn::Clamp(x, Splat<V>(-128), Splat<V>(127)));
        hn::StoreN(hn::DemoteTo(bytes, hn::NearestInt(clamped)), bytes, to + i,
                   lanes);
      });
}

template <DataType kDtype>
void QuantizeRow(const Quantizer& quantizer, const std::array<char*, 4>& at) {
  View1D input = quantizer.input, out = quantizer.out;
  input.data = at[Quantizer::kInput];
  out.data = at[Quantizer::kOut];
  const float scale =
      quantizer.has_scale
          ? ReadAt<float>(at[Quantizer::kScale])
          : quantizer.ScaleFor(LargestBits<kDtype>(input, quantizer.width));
  WriteAt(at[Quantizer::kScaleOut], scale);
  Buffer floats, codes;
  const bool is_direct = out.IsArrayOf(out.dtype);
  for (int64_t start = 0; start < quantizer.width; start += kBlock) {
    const int64_t count = std::min(kBlock, quantizer.width - start);
    char* const to = is_direct ? out.From(start).data : codes.bytes;
    if (out.dtype == DataType::kInt8) {
      ToInt8(AsArray<kDtype>(input.From(start), count, floats),
             reinterpret_cast<int8_t*>(to), count, scale);
    } else {
      Quantize(input.From(start), reinterpret_cast<uint8_t*>(to), count, scale,
               Quantizer::format());
    }
    if (!is_direct) Convert(codes.As(out.dtype), out.From(start), count);
  }
}

Status QuantizeRows(const Quantization& call) {
  const Quantizer quantizer(call);
  const Loop rows = Quantizer::RowsOf(call);
  const std::array<void*, 4> data = Quantizer::DataOf(call);
  auto* quantize = QuantizeRow<DataType::kFloat32>;
  VisitDataType<kHalves>(call.input.dtype(),
                         [&](auto dtype) { quantize = QuantizeRow<dtype()>; });
  const auto run = [&](const Offsets& offsets, int64_t length) {
    for (int64_t row = 0; row < length; ++row) {
      std::array<char*, 4> at;
      for (int i = 0; i < 4; ++i) {
        at[i] = static_cast<char*>(data[i]) + offsets[i] +
                row * rows.inner().strides[i];
      }
      quantize(quantizer, at);
    }
  };
  ParallelFor(rows.size(), 2 * quantizer.width,
              [&](int64_t begin, int64_t end) {
                ForEachRun(rows.axes(), begin, end, run);
              });
  return {};
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

Status QuantizeRows(const Quantization& call) {
#define INFINI_OPS_IN_TARGET(space) space::QuantizeRows(call)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
