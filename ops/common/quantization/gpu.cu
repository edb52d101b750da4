#include <algorithm>
#include <cstdint>

#include "ops/common/quantization/quantizer.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/quantize.cuh"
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

template <int kSize>
INFINI_OPS_INLINE Pack<uint8_t, kSize> AsInt8(const Pack<float, kSize>& pack) {
  return Pack<uint8_t, kSize>::From([&](int k) {
    // The sum is rounded to a whole number, which its last bits hold.
    constexpr float kShift = 0x1.8p23f;
    const float x = pack[k] == pack[k] ? pack[k] : 0;
    return BitCast<int>(fminf(fmaxf(x, -128), 127) + kShift);
  });
}

// A block has a row. Its second pass finds that in the cache.
template <class T>
__global__ void __launch_bounds__(kMaxRowThreads)
    QuantizeRow(const Quantizer quantizer, const Indexer<4> rows) {
  const Addresses<4> at = rows(blockIdx.x);
  const Strip input{at[Quantizer::kInput], quantizer.input.stride};
  const Strip out{at[Quantizer::kOut], quantizer.out.stride};
  const auto for_each_pack = [&](auto visit) {
    for (int64_t start = threadIdx.x * kPackSize<T>; start < quantizer.width;
         start += blockDim.x * kPackSize<T>) {
      const int64_t rest = quantizer.width - start;
      visit(LoadFirst<T>(input.From(start), rest).Now(), out.From(start), rest);
    }
  };
  vendor::AwaitEarlierKernels();
  float scale;
  if (quantizer.has_scale) {
    scale = ReadAt<float>(at[Quantizer::kScale]);
  } else {
    std::array<int32_t, 1> largest = {};
    for_each_pack([&](const Pack<T>& pack, Strip, int64_t) {
#pragma unroll
      for (int k = 0; k < kPackSize<T>; ++k) {
        const auto bits = BitCast<int32_t>(CastTo<float>(pack[k]));
        largest[0] = LargerBits()(largest[0], bits & kSizeBits);
      }
    });
    scale =
        quantizer.ScaleFor(RowTeam<false>().Reduce(LargerBits(), largest)[0]);
  }
  if (threadIdx.x == 0) WriteAt(at[Quantizer::kScaleOut], scale);
  for_each_pack([&](const Pack<T>& pack, Strip to, int64_t rest) {
    const auto scaled = Divided(pack, scale);
    StoreFirst(quantizer.out.dtype == DataType::kInt8
                   ? AsInt8(scaled)
                   : Encoded(scaled, Quantizer::format()),
               to, rest);
  });
}

}  // namespace

Status QuantizeRows(const Quantization& call) {
  const Quantizer quantizer(call);
  const Loop rows = Quantizer::RowsOf(call);
  // Many rows fill the card with small blocks, which wait less for each other.
  const int64_t packs_each = rows.size() < 256 ? 1 : 2;
  const int64_t wanted = DivideUp(quantizer.width * SizeOf(call.input.dtype()),
                                  packs_each * kPackBytes);
  const int threads = RoundUp(std::clamp<int64_t>(wanted, 1, kMaxRowThreads),
                              vendor::kWarpWidth);
  void (*kernel)(Quantizer, Indexer<4>) = nullptr;
  VisitDataType<kHalfAndSingle>(call.input.dtype(), [&](auto dtype) {
    kernel = QuantizeRow<Element<decltype(dtype)::value>>;
  });
  return ForEachPiece(rows, Quantizer::DataOf(call), [&](const Piece& piece) {
    return Launch(call.input.device().index(), kernel, piece.size(), threads,
                  quantizer, Indexer<4>(piece));
  });
}

}  // namespace infini::ops::gpu
