#include <algorithm>
#include <cstdint>

#include "ops/kernels/quantization/quantizer.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/quantize.cuh"
#include "platforms/gpu/row_cut.cuh"
#include "platforms/gpu/row_team.cuh"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {
namespace {

struct LargerBits {
  static constexpr int32_t kIdentity = 0;

  INFINI_OPS_INLINE int32_t operator()(int32_t a, int32_t b) const {
    return a > b ? a : b;
  }
};

template <class T>
INFINI_OPS_INLINE int32_t LargestBits(const Pack<T>& pack) {
  int32_t largest = 0;
#pragma unroll
  for (int k = 0; k < kPackSize<T>; ++k) {
    const auto bits = BitCast<int32_t>(CastTo<float>(pack[k]));
    largest = LargerBits()(largest, bits & kSizeBits);
  }
  return largest;
}

template <int kSize>
INFINI_OPS_INLINE Pack<uint8_t, kSize> AsInt8(const Pack<float, kSize>& pack) {
  return Pack<uint8_t, kSize>::From([&](int k) {
    // The sum is rounded to a whole number, which its last bits hold.
    constexpr float kShift = 0x1.8p23f;
    const float x = pack[k] == pack[k] ? pack[k] : 0;
    return BitCast<int>(fminf(fmaxf(x, -128), 127) + kShift);
  });
}

// A team has a row, and holds `kHeld` packs for each member. Only a row that is
// longer than that span is read twice.
template <class T, int kStep, int kHeld, bool kStrided = false>
__global__ void __launch_bounds__(kMaxRowThreads)
    QuantizeRow(const Quantizer quantizer, const Indexer<4> rows) {
  using Cut = RowCut<kPackSize<T>, kStep>;
  const uint32_t row = blockIdx.x * blockDim.y + threadIdx.y;
  const Addresses<4> at = rows(row);
  const View1D input{at[Quantizer::kInput],
                     kStrided ? quantizer.input.stride : int64_t{sizeof(T)}};
  const View1D out{at[Quantizer::kOut], kStrided ? quantizer.out.stride : 1};
  const int64_t width = quantizer.width;
  const int64_t span = kHeld * blockDim.x * kPackSize<T>;
  const auto cut_at = [&](int64_t start) {
    // Threads past the last row get no packs, since their warp needs them.
    return Cut(row < rows.size() ? std::min(width - start, span) : 0);
  };
  const auto own = [](int i) { return threadIdx.x + i * blockDim.x; };
  Pack<T> held[kHeld];
  const auto load = [&](int64_t start) {
    const Cut cut = cut_at(start);
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      held[i] = Cut::kIsSpread || cut.Has(own(i))
                    ? cut.template Load<T>(input.From(start), own(i))
                    : BitCast<Pack<T>>(uint4{});
    }
  };

  vendor::GridDependencySync();
  std::array<int32_t, 1> largest = {};
  if (!quantizer.has_scale) {
#pragma unroll 1
    for (int64_t start = 0; start < width; start += span) {
      load(start);
#pragma unroll
      for (const Pack<T>& pack : held)
        largest[0] = LargerBits()(largest[0], LargestBits(pack.Now()));
    }
    largest = RowTeam<false>().Reduce(LargerBits(), largest);
  }
  if (row >= rows.size()) return;
  const float scale = quantizer.has_scale ? ReadAt<float>(at[Quantizer::kScale])
                                          : quantizer.ScaleFor(largest[0]);
#pragma unroll 1
  for (int64_t start = 0; start < width; start += span) {
    if (quantizer.has_scale || width > span) load(start);
    const Cut cut = cut_at(start);
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (!cut.Has(own(i))) continue;
      const auto scaled = Divided(held[i].Now(), scale);
      cut.Store(quantizer.out.dtype == DataType::kInt8
                    ? AsInt8(scaled)
                    : Encoded(scaled, Quantizer::format()),
                out.From(start), own(i));
    }
  }
  if (threadIdx.x == 0) WriteAt(at[Quantizer::kScaleOut], scale);
}

template <class T>
Status QuantizePiece(int device, const Quantizer& quantizer,
                     const Piece& rows) {
  constexpr int kSize = kPackSize<T>;
  const auto launch = [&](auto kernel, int64_t team) {
    const dim3 block = BlockOfTeams(team);
    return Launch(device, kernel, DivideUp(rows.size(), block.y), block,
                  quantizer, Indexer<4>(rows));
  };
  constexpr int kNarrowPacks = kNarrowElements / kSize;
  const int64_t width = quantizer.width, packs = DivideUp(width, kSize);
  if (quantizer.input.stride != sizeof(T) || quantizer.out.stride != 1) {
    return launch(QuantizeRow<T, kNarrowStep, kNarrowPacks, /*kStrided=*/true>,
                  NarrowTeamFor(width));
  }
  if (width % kSize == 0 && rows.IsAligned(Quantizer::kInput, kPackBytes) &&
      rows.IsAligned(Quantizer::kOut, kSize)) {
    // A few rows leave the card idle, and end sooner with more threads.
    return rows.size() < 256 ? launch(QuantizeRow<T, 1, 2>, DivideUp(packs, 2))
                             : launch(QuantizeRow<T, 1, 4>, DivideUp(packs, 4));
  }
  return width <= kMostNarrow
             ? launch(QuantizeRow<T, kNarrowStep, kNarrowPacks>,
                      NarrowTeamFor(width))
             : launch(QuantizeRow<T, kWideStep, 4>,
                      std::max<int64_t>(DivideUp(packs, 4), kWideStep));
}

}  // namespace

Status QuantizeRows(const Quantization& call) {
  const Quantizer quantizer(call);
  auto* quantize = QuantizePiece<float>;
  VisitDataType<kHalves>(call.input.dtype(), [&](auto dtype) {
    quantize = QuantizePiece<Element<decltype(dtype)::value>>;
  });
  return ForEachPiece(
      Quantizer::RowsOf(call), Quantizer::DataOf(call), [&](const Piece& rows) {
        return quantize(call.input.device().index(), quantizer, rows);
      });
}

}  // namespace infini::ops::gpu
