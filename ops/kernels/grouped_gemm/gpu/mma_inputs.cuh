// The MMA GEMM's inputs, on their way through registers to shared memory. The
// fewer rows a tile has, the more of K is loaded at once, since each load takes
// a trip to memory.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_MMA_INPUTS_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_MMA_INPUTS_CUH_

#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "platforms/gpu/mma.cuh"

namespace infini::ops::gpu::mma {

inline constexpr int kWarps = 8, kThreads = kWarps * vendor::kWarpWidth;
inline constexpr int kRows = 64;  // Of a tile, at most.

template <class T>
class Inputs {
 public:
  // The most of K that a stage has room for.
  static constexpr int RoomFor(int height) {
    return height < kRows ? 256 : 128;
  }

  using Stage = T[kRows * (RoomFor(kRows) + kPadding)];

  INFINI_OPS_INLINE Inputs(const GroupedGemm& p, const Tile& tile,
                           int most_depth)
      : height_(tile.count <= kSide       ? kSide
                : tile.count <= 2 * kSide ? 2 * kSide
                                          : kRows),
        depth_(min(RoomFor(height_), most_depth)) {
    const int place = threadIdx.x / kSharers * kRun;
    const int line = place / RoomFor(height_);
    const int first =
        place % RoomFor(height_) + threadIdx.x % kSharers * kPackSize<T>;
    const int64_t row = tile.RowOf(p, line);
    from_ = reinterpret_cast<const uint4*>(
        p.InputOf(row < 0 ? 0 : row).From(first).data);
    rest_ = row < 0 ? 0 : p.k - first;
    most_ = depth_ - first;
    to_ = line < height_ ? line * (RoomFor(height_) + kPadding) + first : -1;
  }

  INFINI_OPS_INLINE int depth() const { return depth_; }

  INFINI_OPS_INLINE void Load(int start) {
    const uint4* const from = from_ + start / kPackSize<T>;
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      packs_[i] = i * kSharers * kPackSize<T> < min(rest_ - start, most_)
                      ? from[i * kSharers]
                      : uint4{};
  }

  INFINI_OPS_INLINE void Store(Stage& stage) const {
    if (to_ < 0) return;
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      reinterpret_cast<uint4*>(&stage[to_])[i * kSharers] = packs_[i];
  }

  // Adds the products of `weights` with a stage's columns from `from` on.
  template <int kCount>
  INFINI_OPS_INLINE void Multiply(const Operand (&weights)[kCount],
                                  const T* from, Sums* sums) const {
    if (height_ == kSide) return MultiplyRows<kSide>(weights, from, sums);
    if (height_ == kRows) return MultiplyRows<kRows>(weights, from, sums);
    MultiplyRows<2 * kSide>(weights, from, sums);
  }

 private:
  // So many neighbours take the packs of a run of one row in turn.
  static constexpr int kSharers = kThreads / kRows, kRun = RoomFor(kRows);
  static constexpr int kEach = kRun / kPackSize<T> / kSharers;

  template <int kHeight, int kCount>
  static INFINI_OPS_INLINE void MultiplyRows(const Operand (&weights)[kCount],
                                             const T* from, Sums* sums) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      vendor::Mma<kHeight / kSide, Order::kAlongK>(
          sums, weights[i], from + i * kSide, RoomFor(kHeight) + kPadding);
    }
  }

  const int height_, depth_;
  const uint4* from_;
  int rest_, most_;  // The elements from there to the end of K, and of a stage.
  int to_;           // Negative for a thread below the last row.
  uint4 packs_[kEach];
};

}  // namespace infini::ops::gpu::mma

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_MMA_INPUTS_CUH_
