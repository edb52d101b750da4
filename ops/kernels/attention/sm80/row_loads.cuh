// Loads rows of any Format to shared memory with cp.async. Those of float8 are
// then dequantized in place, so the mainloops only ever see a half type.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_ROW_LOADS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_ROW_LOADS_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/scaled_latent.h"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "platforms/nvidia/float8.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

// Rows of float8, eight at a time. Four lanes share a row, and each has
// 16 elements of every panel. Their bytes wait in the first of their two packs.
template <class T, Format kFormat, int kRows, int kColumns>
class Float8Rows {
 public:
  INFINI_OPS_INLINE explicit Float8Rows(SharedRows<kRows, kColumns>& rows)
      : rows_(rows) {}

  INFINI_OPS_INLINE void Start(int first, const char* row, int size) const {
    const auto copy = [&](int column, int half, int offset, bool exists) {
      vendor::CopyAsync(vendor::SharedAddress(PackOf(first, column, half)),
                        row + offset, row && exists);
    };
    const int own = Lane() % 4 * kPackBytes;
#pragma unroll
    for (int column = 0; column < kCodes; column += kPanelColumns)
      copy(column, 0, column + own, kIsScaled || column + own < size);
    if (!kIsScaled) return;
    copy(0, 1, Latent::kScalesOffset, true);
    for (int half = 0; half < 2; ++half)
      copy(Latent::kLatentSize, half,
           Latent::kRopeOffset + 2 * own + half * kPackBytes, true);
  }

  // Takes the eight rows at each `stride` from `first` up to `end`. It reads a
  // few packs ahead, since shared memory is slow beside wgmma.
  INFINI_OPS_INLINE void Widen(int first, int end, int stride) const {
    constexpr int kPanels = kCodes / kPanelColumns,
                  kAhead = std::min(kPanels, 3);
    uint4 queue[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i)
      queue[i] = *PackOf(first, i * kPanelColumns, 0);
#pragma unroll 1
    for (; first < end; first += stride) {
      const int next = first + stride < end ? first + stride : first;
      const auto scales = kIsScaled ? Pack<float>::Load(PackOf(first, 0, 1))
                                    : Pack<float>::Filled(1);
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        const uint4 codes = queue[0];
#pragma unroll
        for (int i = 1; i < kAhead; ++i) queue[i - 1] = queue[i];
        const int later = panel + kAhead, column = panel * kPanelColumns;
        queue[kAhead - 1] = *PackOf(later < kPanels ? first : next,
                                    later % kPanels * kPanelColumns, 0);
        Store(first, column, codes, scales);
      }
    }
  }

  // Widens eight rows whose bytes lie elsewhere, of which the lane's are at
  // `source`. It calls `sync()` between its reads and its writes.
  template <class Sync>
  INFINI_OPS_INLINE void WidenFrom(const char* source, int first, int size,
                                   Sync sync) const {
    const auto load = [&](int offset) {
      return *reinterpret_cast<const uint4*>(source + offset);
    };
    const int own = Lane() % 4 * kPackBytes;
    uint4 codes[kCodes / kPanelColumns], rope[2];
#pragma unroll
    for (int column = 0; column < kCodes; column += kPanelColumns) {
      codes[column / kPanelColumns] =
          kIsScaled || column + own < size ? load(column + own) : uint4{};
    }
    const auto scales = kIsScaled
                            ? Pack<float>::Load(source + Latent::kScalesOffset)
                            : Pack<float>::Filled(1);
    for (int half = 0; kIsScaled && half < 2; ++half)
      rope[half] = load(Latent::kRopeOffset + 2 * own + half * kPackBytes);
    sync();
#pragma unroll
    for (int column = 0; column < kCodes; column += kPanelColumns)
      Store(first, column, codes[column / kPanelColumns], scales);
    for (int half = 0; kIsScaled && half < 2; ++half)
      *PackOf(first, Latent::kLatentSize, half) = rope[half];
  }

 private:
  using Latent = ScaledLatent;
  static constexpr bool kIsScaled = kFormat == Format::kScaledLatent;
  static constexpr int kCodes = kIsScaled ? Latent::kLatentSize : kColumns;

  INFINI_OPS_INLINE uint4* PackOf(int first, int column, int half) const {
    return rows_.PackAt(first, column, Lane() / 4, Lane() % 4 * 2 + half);
  }

  INFINI_OPS_INLINE void Store(int first, int column, uint4 codes,
                               const Pack<float>& scales) const {
    const float scale = scales[kIsScaled ? column / Latent::kGroupSize : 0];
    *PackOf(first, column, 0) = Widened(codes.x, codes.y, scale);
    *PackOf(first, column, 1) = Widened(codes.z, codes.w, scale);
  }

  static INFINI_OPS_INLINE uint4 Widened(uint32_t low, uint32_t high,
                                         float scale) {
    using Exact = std::conditional_t<kIsScaled, vendor::Float16, T>;
    const uint2 left =
        vendor::WidenFloat8<Exact, kFormat != Format::kE5M2>(low);
    const uint2 right =
        vendor::WidenFloat8<Exact, kFormat != Format::kE5M2>(high);
    const auto scaled = [&](uint32_t pair) {
      const float2 values = __half22float2(vendor::AsHalves(pair));
      return kIsScaled
                 ? vendor::RoundPair<T>(values.x * scale, values.y * scale)
                 : pair;
    };
    return {scaled(left.x), scaled(left.y), scaled(right.x), scaled(right.y)};
  }

  SharedRows<kRows, kColumns>& rows_;
};

// Calls `visit` with a std::integral_constant. Only the rows of MLA, in
// bfloat16, may be scaled latents.
template <class T, int kColumns, class Visit>
INFINI_OPS_INLINE void VisitFormat(Format format, Visit visit) {
  if (format == Format::kHalf)
    return visit(std::integral_constant<Format, Format::kHalf>());
  if (format == Format::kE4M3)
    return visit(std::integral_constant<Format, Format::kE4M3>());
  if constexpr (kColumns ==
                    ScaledLatent::kLatentSize + ScaledLatent::kRopeSize &&
                std::is_same_v<T, vendor::BFloat16>) {
    if (format == Format::kScaledLatent)
      return visit(std::integral_constant<Format, Format::kScaledLatent>());
  }
  visit(std::integral_constant<Format, Format::kE5M2>());
}

// A warp starts to copy 8 rows, with the sources that Gather takes.
template <class T, Format kFormat, int kRows, int kColumns>
INFINI_OPS_INLINE void StartEight(SharedRows<kRows, kColumns>& to, int first,
                                  const char* source, int size,
                                  int first_lane) {
  if constexpr (kFormat == Format::kHalf) {
    to.template Gather<8>(first, source, size, first_lane);
  } else {
    Float8Rows<T, kFormat, kRows, kColumns>(to).Start(
        first, SourceOf(source, first_lane + Lane() / 4), size);
  }
}

// The same warp makes them `T`, once its copies have ended.
template <class T, Format kFormat, int kRows, int kColumns>
INFINI_OPS_INLINE void WidenEights(SharedRows<kRows, kColumns>& to, int first,
                                   int end, int stride) {
  if constexpr (kFormat != Format::kHalf)
    Float8Rows<T, kFormat, kRows, kColumns>(to).Widen(first, end, stride);
}

// These two are the same for `count` rows of any format. The first takes up
// to 32.
template <class T, int kRows, int kColumns>
INFINI_OPS_INLINE void StartRows(SharedRows<kRows, kColumns>& to, int first,
                                 int count, const char* source,
                                 RowFormat from) {
  VisitFormat<T, kColumns>(from.format, [&](auto format) {
    for (int i = 0; i < count; i += 8)
      StartEight<T, format()>(to, first + i, source, from.size, i);
  });
}

template <class T, int kRows, int kColumns>
INFINI_OPS_INLINE void WidenRows(SharedRows<kRows, kColumns>& to, int first,
                                 int count, RowFormat from) {
  VisitFormat<T, kColumns>(from.format, [&](auto format) {
    WidenEights<T, format()>(to, first, first + count, 8);
  });
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_ROW_LOADS_CUH_
