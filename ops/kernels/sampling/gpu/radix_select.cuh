// Radix select by one block, of keys that each have a weight. Weights are
// integers, so their sums are exact and do not depend on the order of atomics.
// All threads make every call, except Add and At.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RADIX_SELECT_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RADIX_SELECT_CUH_

#include <cstdint>

#include "ops/kernels/sampling/gpu/block.cuh"
#include "ops/kernels/sampling/gpu/rows.cuh"
#include "platforms/gpu/math.cuh"

namespace infini::ops::gpu::sampling {

inline constexpr int kBinBits = 10;
inline constexpr int kBins = 1 << kBinBits;

// The bins laid end to end. Each thread holds some neighbours.
template <class Weight>
class PrefixSums {
 public:
  // With no bin for the point, it is kBins and `before` is the total.
  struct Found {
    Weight before;
    Weight size;
    int bin;
  };

  PrefixSums() = default;

  // It calls `size_of(bin)` after a barrier.
  template <class SizeOf>
  INFINI_OPS_INLINE explicit PrefixSums(SizeOf size_of) {
    constexpr int kWarp = vendor::kWarpWidth, kWarps = kThreads / kWarp;
    __shared__ Weight totals[kWarps];
    __syncthreads();
    Weight own = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      own += sizes_[i] = size_of(threadIdx.x * kEach + i);
    const Weight end = SumUpToLane(own);
    const int warp = threadIdx.x / kWarp, other = threadIdx.x % kWarps;
    if (Lane() == kWarp - 1) totals[warp] = end;
    __syncthreads();
    const Weight part = totals[other];
    total_ = AcrossLanes<kWarps>(part, Plus());
    before_ = AcrossLanes<kWarps>(other < warp ? part : 0, Plus()) + end - own;
  }

  INFINI_OPS_INLINE Weight total() const { return total_; }

  // Finds the bin that covers `point`. It may be called once.
  INFINI_OPS_INLINE Found Find(Weight point) const {
    __shared__ Found found;
    if (point >= total_) return {total_, 0, kBins};
    Weight before = before_;
#pragma unroll
    for (int i = 0; i < kEach; before += sizes_[i++]) {
      if (point - before < sizes_[i])
        found = {before, sizes_[i], static_cast<int>(threadIdx.x * kEach + i)};
    }
    __syncthreads();
    return found;
  }

 private:
  static constexpr int kEach = kBins / kThreads;

  Weight sizes_[kEach];
  Weight before_;
  Weight total_;
};

// Atomics of 64 bits would be loops, so a bin has its two words apart. The
// padding spreads every 32nd bin over the banks, and bin kBins is a spare.
INFINI_OPS_INLINE uint32_t& WordOfBin(int word, uint32_t bin) {
  __shared__ uint32_t words[2][kBins + kBins / 32 + 1];
  return words[word][bin + bin / 32];
}

// A block has one, in shared memory, whose `Weight` may change at each Clear.
template <class Weight>
struct Histogram {
  static constexpr bool kIsWide = sizeof(Weight) == 8;

  // The last Sums must be done with it.
  static INFINI_OPS_INLINE void Clear() {
#pragma unroll
    for (int first = 0; first < kBins; first += kThreads) {
      WordOfBin(0, first + threadIdx.x) = 0;
      if (kIsWide) WordOfBin(1, first + threadIdx.x) = 0;
    }
    __syncthreads();
  }

  static INFINI_OPS_INLINE void Add(bool counts, uint32_t bin, Weight weight) {
    if constexpr (kIsWide) {
      if (!counts || weight == 0) return;
      const uint32_t low = weight, old = atomicAdd(&WordOfBin(0, bin), low);
      atomicAdd(&WordOfBin(1, bin), (weight >> 32) + (old + low < low));
    } else {
      atomicAdd(&WordOfBin(0, counts ? bin : kBins), weight);  // No branch.
    }
  }

  static INFINI_OPS_INLINE Weight At(int bin) {
    const uint64_t high = kIsWide ? WordOfBin(1, bin) : 0;
    return high << 32 | WordOfBin(0, bin);
  }

  static INFINI_OPS_INLINE PrefixSums<Weight> Sums() {
    return PrefixSums<Weight>([](int bin) { return At(bin); });
  }
};

template <class Key, class Weight>
struct Cut {
  Key key;
  Weight above;  // Of the keys above it, if the search was exact.
  Weight total;  // Of those that are no lower.
};

// Returns the largest key from which on the keys from `low` to `high` weigh
// `limit`, or `low` if they do not. It settles for a lower key from which they
// weigh no more than `enough`.
//
// `for_each(offer)` calls `offer(key, weight, counts)`. Each key differs from
// `high` only above its lowest `idle_bits`.
template <class Key, class Weight, class ForEach>
INFINI_OPS_INLINE Cut<Key, Weight> RadixSelect(Key low, Key high, int idle_bits,
                                               Weight limit, Weight enough,
                                               ForEach for_each) {
  // The first pass looks at the top 8 binades of floats, where most cuts are.
  constexpr int kFirstShift = 16;
  Weight above = 0;
#pragma unroll 1
  for (int most = kFirstShift;; most = 64) {
    const int bits = 64 - __clzll(high - low);
    const int shift = Lesser()(Greater()(bits - kBinBits, 0), most);
    Histogram<Weight>::Clear();
    const Key span = Lesser()(high - low, (Key{kBins} << shift) - 1);
    for_each([&](Key key, Weight weight, bool counts) {
      Histogram<Weight>::Add(counts & (high - key <= span),
                             (high - key) >> shift, weight);
    });
    const auto found = Histogram<Weight>::Sums().Find(limit - 1 - above);
    above += found.before;
    const Weight total = above + found.size;
    const Key bin = found.bin;
    if (bin > (high - low) >> shift) return {low, above, total};
    high -= bin << shift;
    if (bin == kBins) continue;
    if (shift <= idle_bits) return {high, above, total};
    low = high - Lesser()(high - low, (Key{1} << shift) - 1);
    if (total <= enough) return {low, above, total};
  }
}

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RADIX_SELECT_CUH_
