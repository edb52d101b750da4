// From quantized operands to what a dot product reads, a line at a time.

// No include guard: grouped_gemm.cc reads this once per instruction set.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "platforms/cpu/float8-inl.h"
#include "platforms/cpu/panel-inl.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Floats = Vector<float>;
using ByteTag = hn::Rebind<uint8_t, Tag<float>>;

// Calls `visit` with the array, which is of bfloat16 only for PairedDot.
template <class Visit>
HWY_INLINE void VisitArray(const View1D& array, Visit visit) {
#if HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64
  if (array.dtype == DataType::kBFloat16)
    return visit(reinterpret_cast<hwy::bfloat16_t*>(array.data));
#endif
  visit(reinterpret_cast<float*>(array.data));
}

// As Store, for values that need no rounding.
template <class To>
HWY_INLINE void StoreExact(Floats value, To* to, int64_t count) {
  if constexpr (std::is_same_v<To, float>) {
    Store(value, to, count);
  } else {
    const hn::Rebind<uint16_t, Tag<float>> halves;
    const auto bits = hn::ShiftRight<16>(hn::BitCast(Tag<uint32_t>(), value));
    auto* const out = reinterpret_cast<uint16_t*>(to);
    count == kLanes<float>
        ? hn::StoreU(hn::TruncateTo(halves, bits), halves, out)
        : hn::StoreN(hn::TruncateTo(halves, bits), halves, out, count);
  }
}

// Loads the bytes of up to a vector's quantized values.
template <int kPerByte>
HWY_INLINE auto LoadBytes(const char* from, int64_t codes) {
  const hn::CappedTag<uint8_t, kLanes<float> / kPerByte> stored;
  const auto* bytes = reinterpret_cast<const uint8_t*>(from);
  return hn::ResizeBitCast(ByteTag(),
                           codes == kLanes<float>
                               ? hn::LoadU(stored, bytes)
                               : hn::LoadN(stored, bytes, codes / kPerByte));
}

// Stores `decode(bytes)` for `count` quantized values, of which a byte has
// `kPerByte`.
template <int kPerByte = 1, class To, class Decode>
HWY_INLINE void MapQuantized(const char* from, int64_t count, int64_t ahead,
                             To* to, Decode decode) {
  ForEachVector<kLanes<float>>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        if (ahead) __builtin_prefetch(from + i / kPerByte + ahead, 0, 2);
        StoreExact(decode(LoadBytes<kPerByte>(from + i / kPerByte, lanes)),
                   to + i, lanes);
      });
}

template <class Bytes>
HWY_INLINE Floats AsFloats(Bytes bytes) {
  return hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), bytes));
}

// Stores `weight(code)` for quantized values of 4 bits. Where two vectors hold
// all 16 weights, looking one up is cheaper than rounding it.
template <class To, class Weight>
HWY_INLINE void MapNibbles(const char* from, int64_t count, To* to,
                           Weight weight) {
  const Tag<float> tag;
  const Floats low = weight(hn::Iota(tag, 0)), high = weight(hn::Iota(tag, 8));
  MapQuantized<2>(from, count, 0, to, [&](auto pairs) INFINI_OPS_INLINE_LAMBDA {
    const auto codes = hn::InterleaveLower(pairs & hn::Set(ByteTag(), 15),
                                           hn::ShiftRight<4>(pairs));
    if constexpr (kLanes<float> < 8) return weight(AsFloats(codes));
    return hn::TwoTablesLookupLanes(
        tag, low, high,
        hn::IndicesFromVec(tag, hn::PromoteTo(Tag<int32_t>(), codes)));
  });
}

#if HWY_TARGET == HWY_AVX3
// The same, 32 at a time: a byte's lane becomes two indexes of 16 bits.
template <class Weight>
HWY_INLINE void MapNibbles(const char* from, int64_t count, hwy::bfloat16_t* to,
                           Weight weight) {
  const Tag<uint32_t> pairs;
  const Tag<uint16_t> halves;
  const auto weights = hn::BitCast(halves, weight(hn::Iota(Tag<float>(), 0)));
  const auto table = hn::ConcatOdd(halves, weights, weights);
  ForEachVector<kLanes<uint16_t>>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        const auto bytes =
            hn::PromoteTo(pairs, LoadBytes<1>(from + i / 2, lanes / 2));
        const auto codes =
            (bytes | hn::ShiftLeft<12>(bytes)) & hn::Set(pairs, 0x000F000F);
        Store(
            hn::TableLookupLanes(
                table, hn::IndicesFromVec(halves, hn::BitCast(halves, codes))),
            reinterpret_cast<uint16_t*>(to) + i, lanes);
      });
}
#endif

HWY_INLINE void WidenInt8(const int8_t* from, int64_t count, int64_t ahead,
                          int16_t* to) {
  ForEachVector<Int16Dot::kPerVector>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        if (ahead) __builtin_prefetch(from + i + ahead, 0, 2);
        Store(hn::BitCast(Tag<int16_t>(), Int16Dot::LoadWords(from + i, lanes)),
              to + i, lanes);
      });
}

// As Convert, to an array, and faster from numbers of one byte. Unless `ahead`
// is 0, it asks the cache for as long a run, that many bytes further on.
HWY_NOINLINE void Decode(const View1D& from, const View1D& to, int64_t count,
                         int64_t ahead = 0) {
  if (from.IsArrayOf(DataType::kInt8) && to.dtype == DataType::kInt16) {
    return WidenInt8(reinterpret_cast<const int8_t*>(from.data), count, ahead,
                     reinterpret_cast<int16_t*>(to.data));
  }
  if (!IsFloat8(from.dtype) || from.stride != 1) {
    if (ahead && from.IsArrayOf(from.dtype))
      PrefetchRun(from.data + ahead, count * from.stride);
    return Convert(from, to, count);
  }
  VisitArray(to, [&](auto* array) HWY_ATTR {
    MapQuantized(from.data, count, ahead, array,
                 [dtype = from.dtype](auto bytes)
                     HWY_ATTR { return FromFloat8(bytes, dtype); });
  });
}

// The part of one column's weights from `start`.
struct Line {
  int64_t expert, column, start, length;
};

template <DataType kDtype, class To>
HWY_NOINLINE void Dequantize(const GroupedGemm& p, const Line& line,
                             int64_t ahead, To* to) {
  using T = Element<kDtype>;
  if (line.length == 0) return;
  const QuantScheme quant = p.quant;
  const View1D codes = p.weights[line.expert][line.column];
  const View1D scales = quant.scales[line.expert][line.column];
  Buffer buffer;
  int64_t group = line.start / quant.group_size;
  for (int64_t done = 0, count; done < line.length; done += count) {
    const int64_t start = line.start + done;
    group += start == (group + 1) * quant.group_size;
    count = std::min(
        {kBlock, line.length - done, (group + 1) * quant.group_size - start});
    const auto zero =
        Splat<Floats>(quant.ZeroOf(line.expert, line.column, group));
    const auto scale = hn::BroadcastLane<0>(
        Load(reinterpret_cast<const T*>(scales.From(group).data), 1));
    const auto weight = [&](Floats code) INFINI_OPS_INLINE_LAMBDA {
      return Widen<T>(Narrow<T>((code - zero) * scale));
    };
    const auto* bytes = reinterpret_cast<const char*>(AsArray<DataType::kUInt8>(
        codes.From(quant.ByteOf(start)), quant.ByteOf(count), buffer));
    PrefetchRun(codes.From(quant.ByteOf(start)).data + ahead,
                quant.ByteOf(count));
    quant.bits == 4 ? MapNibbles(bytes, count, to + done, weight)
                    : MapQuantized(bytes, count, 0, to + done,
                                   [&](auto codes) INFINI_OPS_INLINE_LAMBDA {
                                     return weight(AsFloats(codes));
                                   });
  }
}

// `to` is an array of what the dot product reads.
void ReadWeights(const GroupedGemm& p, const Line& line, const View1D& to) {
  // The same part of this later column is read soon. Further is no faster.
  const int64_t ahead = kTileRows * p.weights.first.stride;
  if (p.quant.bits == 0) {
    return Decode(p.weights[line.expert][line.column].From(line.start), to,
                  line.length, ahead);
  }
  VisitArray(to, [&](auto* array) HWY_ATTR {
    if constexpr (std::is_same_v<decltype(array), hwy::bfloat16_t*>) {
      // DotTypeOf chooses this only if the input and the scales are bfloat16.
      Dequantize<DataType::kBFloat16>(p, line, ahead, array);
    } else {
      VisitDataType<kHalfAndSingle>(p.input.first.dtype, [&](auto dtype) {
        Dequantize<dtype()>(p, line, ahead, array);
      });
    }
  });
}

INFINI_OPS_END_KERNEL
