// The threads that share a row: a power of two along x up to a warp, with more
// rows along y, or else whole warps. A long row may have a cluster of blocks.

#ifndef INFINI_OPS_PLATFORMS_GPU_ROW_TEAM_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ROW_TEAM_CUH_

#include <algorithm>
#include <array>
#include <cstdint>

#include "platforms/gpu/launch.cuh"

namespace infini::ops::gpu {

inline constexpr int kMaxRowThreads = 1024;

inline unsigned PowerOfTwoFrom(int64_t least) {
  unsigned power = 1;
  while (power < least) power *= 2;
  return power;
}

// Returns the block for teams of `wanted` threads or more, but at most `most`.
inline dim3 BlockOfTeams(int64_t wanted, int most = kMaxRowThreads) {
  constexpr int kNarrowRowsThreads = 128;
  if (wanted > vendor::kWarpWidth)
    return std::min<int64_t>(RoundUp(wanted, vendor::kWarpWidth), most);
  return {PowerOfTwoFrom(wanted), kNarrowRowsThreads / PowerOfTwoFrom(wanted)};
}

// Combines within each group of `lanes` neighbours, a power of two.
template <int kMaxLanes, class Op, class Values>
INFINI_OPS_INLINE Values AcrossNeighbours(Op op, Values values,
                                          unsigned lanes) {
#pragma unroll
  for (unsigned mask = 1; mask < kMaxLanes; mask *= 2) {
    if (mask >= lanes) continue;
#pragma unroll
    for (auto& value : values)
      value = op(value, vendor::ShuffleXor(value, mask));
  }
  return values;
}

// A part of a warp as a team: `size` lanes that lie `step` apart. Both are
// powers of two.
struct LaneTeam {
  INFINI_OPS_INLINE uint32_t member() const {
    return threadIdx.x / step & (size - 1);
  }

  // All lanes call it.
  template <class Op, class Values>
  INFINI_OPS_INLINE Values Reduce(Op op, Values values) const {
#pragma unroll
    for (unsigned mask = 1; mask < vendor::kWarpWidth; mask *= 2) {
      // A shuffle in vain takes less time than a branch.
      const bool is_within = step <= mask && mask < size * step;
#pragma unroll
      for (auto& value : values) {
        const auto other = vendor::ShuffleXor(value, mask);
        value = is_within ? op(value, other) : value;
      }
    }
    return values;
  }

  uint32_t size, step;
};

template <bool kClustered, class Mailbox = vendor::Mailbox>
class RowTeam {
 public:
  INFINI_OPS_INLINE RowTeam() {
    if constexpr (kClustered) {
      if (blocks() == 1) return;
      if (threadIdx.x < 2) mailbox(threadIdx.x).Open();
      Mailbox::Announce();
    }
  }

  static INFINI_OPS_INLINE uint32_t size() { return blocks() * blockDim.x; }
  static INFINI_OPS_INLINE uint32_t member() {
    return (kClustered ? blockIdx.y * blockDim.x : 0) + threadIdx.x;
  }

  // Combines the members' values in a tree of neighbouring pairs, and gives all
  // of them the result. All threads of the blocks call it.
  template <class Op, class V, size_t kCount>
  INFINI_OPS_INLINE std::array<V, kCount> Reduce(Op op,
                                                 std::array<V, kCount> values) {
    if (blockDim.x <= kWarp)
      return AcrossNeighbours<kWarp>(op, values, blockDim.x);
    values = AcrossWarps(op, AcrossNeighbours<kWarp>(op, values, kWarp));
    if constexpr (kClustered) {
      if (blocks() > 1) values = AcrossBlocks(op, values);
    }
    ++turns_;
    return values;
  }

 private:
  static constexpr int kWarp = vendor::kWarpWidth;
  static constexpr int kMaxWarps = kMaxRowThreads / kWarp;

  static INFINI_OPS_INLINE uint32_t blocks() {
    return kClustered ? gridDim.y : 1;
  }

  static INFINI_OPS_INLINE Mailbox& mailbox(int turn) {
    __shared__ Mailbox mailboxes[2];
    return mailboxes[turn % 2];
  }

  // Reductions take turns with two buffers, so that one's writes need not wait
  // for the other's reads.
  template <class Op, class V, size_t kCount>
  INFINI_OPS_INLINE std::array<V, kCount> AcrossWarps(
      Op op, std::array<V, kCount> values) const {
    __shared__ V buffers[2][kCount][kMaxWarps];
    auto& partials = buffers[turns_ % 2];
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) {
      if (threadIdx.x % kWarp == 0)
        partials[i][threadIdx.x / kWarp] = values[i];
    }
    __syncthreads();
    // Each lane takes four warps itself, which is quicker than two shuffles.
    const unsigned first = threadIdx.x % (kMaxWarps / 4) * 4;
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) {
      const auto partial = [&](unsigned warp) {
        return warp < blockDim.x / kWarp ? partials[i][warp] : V{Op::kIdentity};
      };
      values[i] = op(op(partial(first), partial(first + 1)),
                     op(partial(first + 2), partial(first + 3)));
    }
    return AcrossNeighbours<kMaxWarps / 4>(op, values, kMaxWarps / 4);
  }

  // Each block writes its values to all. So none is read after it has ended.
  template <class Op, class V, size_t kCount>
  INFINI_OPS_INLINE std::array<V, kCount> AcrossBlocks(
      Op op, std::array<V, kCount> values) const {
    __shared__ V buffers[2][kCount][vendor::kMaxClusterBlocks];
    auto& partials = buffers[turns_ % 2];
    if (turns_ == 0) Mailbox::AwaitOpen();
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) {
      if (threadIdx.x < blocks())
        mailbox(turns_).Send(values[i], &partials[i][blockIdx.y], threadIdx.x);
    }
    mailbox(turns_).Receive(turns_ / 2, blocks() * sizeof(values));
    const unsigned block = threadIdx.x % vendor::kMaxClusterBlocks;
#pragma unroll
    for (size_t i = 0; i < kCount; ++i)
      values[i] = block < blocks() ? partials[i][block] : V{Op::kIdentity};
    return AcrossNeighbours<vendor::kMaxClusterBlocks>(
        op, values, vendor::kMaxClusterBlocks);
  }

  int turns_ = 0;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ROW_TEAM_CUH_
