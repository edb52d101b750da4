// Radix select by one block, of keys that each have a weight. Weights are
// integers, so their sums are exact and do not depend on the order of atomics.
// All threads make every call, except Add.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RADIX_SELECT_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RADIX_SELECT_CUH_

#include <cstdint>

#include "ops/kernels/sampling/gpu/block.cuh"
#include "ops/kernels/sampling/gpu/rows.cuh"

namespace infini::ops::gpu::sampling {

inline constexpr int kBinBits = 10;
inline constexpr int kBins = 1 << kBinBits;

// A block has one histogram, whose `Weight` may change at each Clear. Atomics
// of 64 bits would be loops, so a bin has its low and its high word apart.
INFINI_OPS_INLINE uint32_t& WordOfBin(int word, uint32_t bin) {
  __shared__ uint32_t words[2][kBins + kBins / 32];  // Padded for Find.
  return words[word][bin + bin / 32];
}

template <class Weight>
class Histogram {
 public:
  // With no bin for the point, it is kBins and `before` is the total.
  struct Found {
    Weight before;
    Weight size;
    int bin;
  };

  // Starts over, with `weight(i)` in the bin `bin(i)`.
  template <class Bin, class WeightAt>
  static INFINI_OPS_INLINE void Assign(Bin bin, WeightAt weight) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kBins; i += kThreads) {
      const uint64_t value = weight(i + threadIdx.x);
      WordOfBin(0, bin(i + threadIdx.x)) = value;
      if (kIsWide) WordOfBin(1, bin(i + threadIdx.x)) = value >> 32;
    }
    __syncthreads();
  }

  template <class WeightAt>
  static INFINI_OPS_INLINE void Assign(WeightAt weight) {
    Assign([](int i) { return i; }, weight);
  }

  static INFINI_OPS_INLINE void Clear() {
    Assign([](int) { return 0; });
  }

  static INFINI_OPS_INLINE void Add(int bin, Weight weight) {
    const uint32_t low = weight, old = atomicAdd(&WordOfBin(0, bin), low);
    if constexpr (kIsWide) {
      if (const uint32_t high = (weight >> 32) + (old + low < low))
        atomicAdd(&WordOfBin(1, bin), high);
    }
  }

  static INFINI_OPS_INLINE Weight At(int bin) {
    const uint64_t high = kIsWide ? WordOfBin(1, bin) : 0;
    return high << 32 | WordOfBin(0, bin);
  }

  // Lays the bins end to end, and finds the one that covers `point`.
  static INFINI_OPS_INLINE Found Find(Weight point) {
    constexpr int kWarp = vendor::kWarpWidth, kEach = kBins / kWarp;
    __shared__ Found found;
    __syncthreads();
    if (const int lane = threadIdx.x; lane < kWarp) {
      Weight own = 0;
#pragma unroll
      for (int i = 0; i < kEach; ++i) own += At(lane * kEach + i);
      const Weight end = SumUpToLane(own);
      if (lane == kWarp - 1 && end <= point) found = {end, 0, kBins};
      if (Weight before = end - own; before <= point && point < end) {
        int bin = lane * kEach;
        Weight sum = before;
#pragma unroll
        for (int i = 0; i < kEach - 1; ++i) {
          sum += At(lane * kEach + i);
          if (sum <= point) before = sum, ++bin;
        }
        found = {before, At(bin), bin};
      }
    }
    __syncthreads();
    return found;
  }

  static INFINI_OPS_INLINE Weight Total() { return Find(~Weight{0}).before; }

 private:
  static constexpr bool kIsWide = sizeof(Weight) == 8;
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
// `for_each(offer)` calls `offer(key, weight)`. Each key differs from `high`
// only above its lowest `idle_bits`.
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
    for_each([&](Key key, Weight weight) {
      const Key bin = (high - key) >> shift;
      if (low <= key && key <= high && bin < kBins)
        Histogram<Weight>::Add(bin, weight);
    });
    const auto found = Histogram<Weight>::Find(limit - 1 - above);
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
