// The best elements of a row in order, by one block.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RANKING_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RANKING_CUH_

#include "ops/kernels/sampling/gpu/selection.cuh"

namespace infini::ops::gpu::sampling {

// The most places that one call ranks.
template <class Key>
inline constexpr int kMaxRanks = (16 << 10) / sizeof(Entry<Key>);

// A merge sort in shared memory. Each entry finds its new place by a binary
// search of the other run.
template <class Key>
INFINI_OPS_INLINE void Sort(Entry<Key>* entries, int size) {
  constexpr int kEach = kMaxRanks<Key> / kThreads;
#pragma unroll 1
  for (int run = 1; run < size; run *= 2) {
    Entry<Key> own[kEach];
    int places[kEach];
#pragma unroll
    for (int j = 0, i = threadIdx.x; j < kEach && i < size;
         ++j, i += kThreads) {
      own[j] = entries[i];
      const int other = (i & -run) ^ run, end = Lesser()(other + run, size);
      int last = other - 1;  // Of those that precede it.
#pragma unroll 1
      for (int step = run; step > 0; step /= 2) {
        if (last + step < end && entries[last + step].Precedes(own[j]))
          last += step;
      }
      places[j] = (i & ~run) + (last + 1 - other);
    }
    __syncthreads();
#pragma unroll
    for (int j = 0, i = threadIdx.x; j < kEach && i < size; ++j, i += kThreads)
      entries[places[j]] = own[j];
    __syncthreads();
  }
}

// Returns the entries with the ranks from `begin` up to `end`, of a selection
// that has the whole row.
template <class Key>
INFINI_OPS_INLINE const Entry<Key>* Rank(Selection<Key>& selection, int begin,
                                         int end) {
  constexpr Ties kTies = Ties::kGoToLowerIndex;
  constexpr int kFewerToSortThanSelect = 128;
  selection.template KeepAtLeast<kTies>(end);
  if (begin > 0 || !selection.is_listed() ||
      selection.size() > Greater()(end, kFewerToSortThanSelect)) {
    // One loop for both borders halves the code.
    Entry<Key> start, last = Entry<Key>::Before(selection.largest());
#pragma unroll 1
    for (int k = begin > 0 ? begin : end;; k = end) {
      start = last;
      last = selection.template Border<kTies>(k);
      if (k == end) break;
    }
    selection.KeepBetween(start, last);
  }
  Sort(selection.entries(), selection.size());
  return selection.entries();
}

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RANKING_CUH_
