// The MMA attention's keys and values, on their way through registers to shared
// memory. A block computes while they load.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_LOADER_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_LOADER_CUH_

#include <cstdint>

#include "platforms/gpu/float8_pair.cuh"
#include "platforms/gpu/mma.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {

// Returns one of a word's two pairs of float8 as `T`.
template <class T>
INFINI_OPS_INLINE uint32_t WidenCodes(uint32_t word, int pair, bool is_e4m3) {
  const float2 values =
      WidenFloat8Pair(__byte_perm(word, 0, pair ? 0x3020 : 0x1000), is_e4m3);
  return mma::RoundPair<T>(values.x, values.y);
}

// The block's `kThreads` move `kRows` of a cache, and pad them to `kSize`.
template <class T, int kThreads, int kRows, int kSize>
class RowLoader {
 public:
  static constexpr int kPitch = kSize + mma::kPadding;
  using Rows = T[kRows][kPitch];

  // A null row is zeros.
  INFINI_OPS_INLINE void Load(const char* const* rows, int size,
                              DataType dtype) {
    const auto load = [&](int element_bytes, auto read) {
      ForEachPack([&](uint4& pack, int row, int column) {
        pack = rows[row] && column < size
                   ? read(rows[row] + column * element_bytes)
                   : uint4{};
      });
    };
    if (dtype == DataType::kFloat8E4M3 || dtype == DataType::kFloat8E5M2) {
      load(1, [](const char* from) {
        const uint2 codes = ReadAt<uint2>(from);
        return uint4{codes.x, codes.y, 0, 0};
      });
    } else {
      load(sizeof(T), [](const char* from) { return ReadAt<uint4>(from); });
    }
  }

  INFINI_OPS_INLINE void Store(Rows& to, DataType dtype) {
    if (dtype == DataType::kFloat8E4M3) Widen(/*is_e4m3=*/true);
    if (dtype == DataType::kFloat8E5M2) Widen(/*is_e4m3=*/false);
    ForEachPack([&](uint4& pack, int row, int column) {
      WriteAt(reinterpret_cast<char*>(&to[row][column]), pack);
    });
  }

 private:
  static constexpr int kRowPacks = kSize / kPackSize<T>;
  static constexpr int kEach = DivideUp(kRows * kRowPacks, kThreads);

  template <class Visit>
  INFINI_OPS_INLINE void ForEachPack(Visit visit) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const unsigned index = i * kThreads + threadIdx.x % kThreads;
      if (index < kRows * kRowPacks)
        visit(packs_[i], index / kRowPacks, index % kRowPacks * kPackSize<T>);
    }
  }

  INFINI_OPS_INLINE void Widen(bool is_e4m3) {
    ForEachPack([&](uint4& pack, int, int) {
      pack = {
          WidenCodes<T>(pack.x, 0, is_e4m3), WidenCodes<T>(pack.x, 1, is_e4m3),
          WidenCodes<T>(pack.y, 0, is_e4m3), WidenCodes<T>(pack.y, 1, is_e4m3)};
    });
  }

  uint4 packs_[kEach];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_LOADER_CUH_
