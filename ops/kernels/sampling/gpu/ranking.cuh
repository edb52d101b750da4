// The best elements of a row in order, by one block.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RANKING_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RANKING_CUH_

#include "ops/kernels/sampling/gpu/selection.cuh"

namespace infini::ops::gpu::sampling {

// The most places that one call ranks.
template <class Key>
inline constexpr int kMaxRanks = (16 << 10) / sizeof(Entry<Key>);

// A merge sort in shared memory. An entry finds its place in a first run by
// counting, and in each later one by a binary search of the other half.
// `entries` has room for whole runs.
template <class Key>
INFINI_OPS_INLINE void Sort(Entry<Key>* entries, int size) {
  constexpr int kEach = kMaxRanks<Key> / kThreads, kFirstRun = 32;
  Entry<Key> own[kEach] = {};
  int places[kEach] = {};
  const auto for_each = [&](auto visit) {
#pragma unroll
    for (int j = 0; j < kEach; ++j) visit(j, j * kThreads + threadIdx.x);
  };
  const auto move = [&] {
    __syncthreads();
    for_each([&](int j, int i) {
      if (i < size) entries[places[j]] = own[j];
    });
    __syncthreads();
  };
  for_each([&](int j, int i) {
    if (i >= size) return;
    own[j] = entries[i];
    const int first = i & -kFirstRun;
    int place = first;
#pragma unroll 8
    for (int other = first; other < first + kFirstRun; ++other)
      place += (other < size) & entries[other].Precedes(own[j]);
    places[j] = place;
  });
  move();
#pragma unroll 1
  for (int run = kFirstRun; run < size; run *= 2) {
    if (threadIdx.x < size) {
      int ends[kEach];  // Of the other half.
      for_each([&](int j, int i) {
        own[j] = entries[Lesser()(i, size - 1)];
        places[j] = (i & -run) ^ run;
        ends[j] = Lesser()(places[j] + run, size);
      });
#pragma unroll 1
      for (int step = run; step > 0; step /= 2) {
        for_each([&](int j, int) {
          const int next = places[j] + step;
          const Entry<Key> other = entries[Lesser()(next, ends[j]) - 1];
          if ((next <= ends[j]) & other.Precedes(own[j])) places[j] = next;
        });
      }
      for_each(
          [&](int j, int i) { places[j] += (i & ~run) - ((i & -run) ^ run); });
    }
    move();
  }
}

// Returns the entries with the ranks from `begin` up to `end`, of a selection
// that has the whole row.
template <class Key>
INFINI_OPS_INLINE const Entry<Key>* Rank(Selection<Key>& selection, int begin,
                                         int end) {
  constexpr Ties kTies = Ties::kGoToLowerIndex;
  constexpr int kFewerToSortThanSelect = 128;
  selection.KeepUpTo(selection.template Bound<kTies>(end));
  selection.List();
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
    selection.List();
  }
  Sort(selection.entries(), selection.size());
  return selection.entries();
}

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_RANKING_CUH_
