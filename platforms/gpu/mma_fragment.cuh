// How a warp's registers hold a 16 x 16 matrix. Four lanes share a row, and
// part `p` of it is the pairs of columns from `2 * p` and from `8 + 2 * p`.
// Operands and sums lie alike, so one product's result is the next one's
// operand.
//
// With 32 lanes that is the layout of mma.sync. With 64 it is that of MFMA, but
// for the order of the columns.

#ifndef INFINI_OPS_PLATFORMS_GPU_MMA_FRAGMENT_CUH_
#define INFINI_OPS_PLATFORMS_GPU_MMA_FRAGMENT_CUH_

#include <cstdint>

#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::mma {

inline constexpr int kSide = 16, kParts = 4;
inline constexpr int kLaneRows = kSide * kParts / vendor::kWarpWidth;
inline constexpr int kLanePairs = 2 * kLaneRows, kLaneSize = 2 * kLanePairs;

// The lanes that share a row are so far apart.
inline constexpr int kPartLanes = kLaneRows == 1 ? kSide : 1;

// Added to a row of a half type in shared memory, it spreads the banks.
inline constexpr int kPadding = 8;

// How the rows of an operand lie in shared memory.
enum class Order { kAlongK, kAcrossK };

struct Operand {
  uint32_t pairs[kLanePairs];
};

using Sums = float[kLaneSize];

INFINI_OPS_INLINE int Part() { return Lane() / kPartLanes % kParts; }

// One of the lane's `kLaneRows`.
INFINI_OPS_INLINE int OwnRow(int which) {
  return kLaneRows == 1 ? Lane() % kSide : Lane() / kParts + 8 * which;
}

// Which of those has the lane's element `i`.
constexpr int WhichRow(int i) { return i / 2 % kLaneRows; }

INFINI_OPS_INLINE int RowOf(int i) { return OwnRow(WhichRow(i)); }

INFINI_OPS_INLINE int ColumnOf(int i, int part = Part()) {
  return i / (2 * kLaneRows) * 8 + 2 * part + i % 2;
}

// Reduces `value` over the lanes of a row. All lanes call it.
template <class Combine>
INFINI_OPS_INLINE float AcrossRow(float value, Combine combine) {
  value = combine(value, vendor::ShuffleXor(value, kPartLanes));
  return combine(value, vendor::ShuffleXor(value, 2 * kPartLanes));
}

template <class T>
INFINI_OPS_INLINE uint32_t RoundPair(float first, float second) {
  return BitCast<uint32_t>(
      Pack<T, 2>::From([&](int i) { return CastTo<T>(i ? second : first); }));
}

template <class T>
INFINI_OPS_INLINE Operand Rounded(const Sums& sums) {
  Operand operand;
#pragma unroll
  for (int i = 0; i < kLanePairs; ++i)
    operand.pairs[i] = RoundPair<T>(sums[2 * i], sums[2 * i + 1]);
  return operand;
}

// Returns the operand whose pairs are at `at(row, column)`.
template <class At>
INFINI_OPS_INLINE Operand Load(At at) {
  Operand operand;
#pragma unroll
  for (int i = 0; i < kLanePairs; ++i) {
    operand.pairs[i] =
        *reinterpret_cast<const uint32_t*>(at(RowOf(2 * i), ColumnOf(2 * i)));
  }
  return operand;
}

}  // namespace infini::ops::gpu::mma

#endif  // INFINI_OPS_PLATFORMS_GPU_MMA_FRAGMENT_CUH_
