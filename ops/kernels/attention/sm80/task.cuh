#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_TASK_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_TASK_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

// A tile, and where its mask lets it skip keys or leave them as they are.
struct Task : Tile {
  Task() = default;

  // This one skips nothing.
  INFINI_OPS_INLINE explicit Task(const Tile& tile)
      : Tile(tile), seen(~uint64_t{0}), all_seen(0), plain(0) {}

  // Also narrows the keys to granules that begin and end with a seen one. A
  // whole warp calls it, and each lane looks at two granules.
  INFINI_OPS_INLINE void Summarize(const Problem& problem) {
    const MaskSummary& summary = problem.summary;
    if (!summary || rows == 0) return;
    const int words = (1 << summary.granule_bits) / MaskSummary::kWordKeys;
    seen = 0;
#pragma unroll 1
    for (int first = 0; first < 64; first += vendor::kWarpWidth) {
      const int begin = (first + Lane()) * words;
      uint32_t any = 0, all = ~0u, unchanged = ~0u;
#pragma unroll 1
      for (int i = begin; i < min(begin + words, summary.row_words); ++i) {
        const MaskSummary::Word word = summary.At(*this, problem.group, i);
        any |= word.seen;
        all &= word.seen;
        unchanged &= word.plain;
      }
      seen |= uint64_t{vendor::Ballot(any != 0)} << first;
      all_seen |= uint64_t{vendor::Ballot(all == ~0u)} << first;
      plain |= uint64_t{vendor::Ballot(unchanged == ~0u)} << first;
    }
    const int bits = summary.granule_bits;
    seen = keys.end > 0 ? seen & ~uint64_t{0} >> (63 - ((keys.end - 1) >> bits))
                        : 0;
    keys.end = min(keys.end, (64 - __clzll(seen)) << bits);
    keys.begin = min(SkipHidden(problem, keys.begin), keys.end);
  }

  // Returns the first key from `key` on that is in a granule with a seen one.
  INFINI_OPS_INLINE int SkipHidden(const Problem& problem, int key) const {
    if (__builtin_expect(!problem.summary, true) || key >= keys.end) return key;
    const int bits = problem.summary.granule_bits;
    const uint64_t later = seen >> (key >> bits);
    return max(key, ((key >> bits) + __ffsll(later) - 1) << bits);
  }

  // Whether the mask matters to the `count` keys from `key`.
  INFINI_OPS_INLINE bool IsMasked(const Problem& problem, int key,
                                  int count) const {
    if (__builtin_expect(!problem.mask, true)) return false;
    const auto masked = problem.Masked(sequence);
    if (!problem.summary) return key < masked.end && masked.begin < key + count;
    return !AreSet(plain, problem, key, count);
  }

  // Whether it may hide one of those from all rows.
  INFINI_OPS_INLINE bool MayMaskOut(const Problem& problem, int key,
                                    int count) const {
    return problem.summary && !AreSet(all_seen, problem, key, count);
  }

  // A bit for each granule of keys.
  uint64_t seen;
  uint64_t all_seen;
  uint64_t plain;

 private:
  // A step is no longer than a granule.
  static INFINI_OPS_INLINE bool AreSet(uint64_t granules,
                                       const Problem& problem, int key,
                                       int count) {
    const auto at = [&](int one) {
      return granules >> min(one >> problem.summary.granule_bits, 63);
    };
    return at(key) & at(key + count - 1) & 1;
  }
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_TASK_CUH_
