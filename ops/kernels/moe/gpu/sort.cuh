#ifndef INFINI_OPS_OPS_KERNELS_MOE_GPU_SORT_CUH_
#define INFINI_OPS_OPS_KERNELS_MOE_GPU_SORT_CUH_

#include <algorithm>

#include "ops/kernels/moe/choices.h"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {

inline constexpr int kSortThreads = 512;

// Adds the pairs from `first` to `end` to their buckets' counts.
INFINI_OPS_INLINE void CountPairs(const Choices& choices, int first, int end,
                                  int* counts) {
  constexpr int kTogether = 4;  // Loads in flight.
  constexpr int kSize = kPackSize<int32_t>, kSweep = kSortThreads * kSize;
  const View1D ids{choices.ids[first].data, choices.ids.outer.stride};
  if (choices.ids.outer.first.dtype == DataType::kInt32 &&
      choices.ids.inner_size == 1 &&
      StartsWithPack<int32_t, kSize>(ids, kSize)) {
    for (const char* from = ids.data + threadIdx.x * kPackBytes;
         end - first >= kTogether * kSweep; first += kTogether * kSweep) {
      Pack<int32_t> packs[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i, from += kSortThreads * kPackBytes)
        packs[i] = Pack<int32_t>::Load(from);
#pragma unroll
      for (int i = 0; i < kTogether * kSize; ++i)
        atomicAdd(&counts[choices.BucketOfId(packs[i / kSize][i % kSize])], 1);
    }
  }
  for (int pair = first + threadIdx.x; pair < end;
       pair += kTogether * kSortThreads) {
    int64_t found[kTogether];
#pragma unroll
    for (int i = 0, at = pair; i < kTogether; ++i, at += kSortThreads)
      found[i] = at < end ? IndexAt(choices.ids[at]) : 0;
#pragma unroll
    for (int i = 0, at = pair; i < kTogether; ++i, at += kSortThreads)
      if (at < end) atomicAdd(&counts[choices.BucketOfId(found[i])], 1);
  }
  __syncthreads();
}

// Sums `term` of the first `count` values of an aligned array.
template <class Term>
INFINI_OPS_INLINE int SumOfFirst(int count, const int* values, Term term) {
  constexpr int kSize = kPackSize<int>;
  int sum = 0, i = 0;
#pragma unroll 4
  for (; i + kSize <= count; i += kSize) {
    const auto pack = Pack<int>::Load(values + i);
#pragma unroll
    for (int k = 0; k < kSize; ++k) sum += term(pack[k]);
  }
#pragma unroll 1
  for (; i < count; ++i) sum += term(values[i]);
  return sum;
}

// Each block places `share` pairs. It first counts all of them for itself,
// which spares a second launch and any workspace.
template <class Writer>
__global__ void __launch_bounds__(kSortThreads)
    SortPairs(const Writer writer, const int share) {
  __shared__ int counts[kMostExperts + 1], starts[kMostExperts + 1];
  __shared__ int placed[kMostExperts + 1];
  __shared__ __align__(kPackBytes) int buckets[kSortThreads];
  const Choices& choices = writer.choices;
  const int thread = threadIdx.x, begin = blockIdx.x * share;
  const auto for_each_bucket = [&](auto visit) {
    for (int i = thread; i <= choices.experts; i += kSortThreads) visit(i);
    __syncthreads();
  };
  for_each_bucket([&](int i) { counts[i] = 0; });
  vendor::GridDependencySync();
  CountPairs(choices, 0, begin, counts);
  for_each_bucket([&](int i) { placed[i] = counts[i]; });
  CountPairs(choices, begin, choices.pairs, counts);

  __shared__ __align__(kPackBytes) int padded[kMostExperts + 1];
  for_each_bucket([&](int i) {
    padded[i] = (counts[i] + writer.unit - 1) / writer.unit * writer.unit;
  });
  for_each_bucket([&](int i) {
    starts[i] = SumOfFirst(i, padded, [](int size) { return size; });
  });
  writer.Summarize(counts, starts, blockIdx.x * kSortThreads + thread,
                   gridDim.x * kSortThreads);

  const int end = begin + share < choices.pairs ? begin + share : choices.pairs;
  for (int first = begin; first < end; first += kSortThreads) {
    const int pair = first + thread;
    const int bucket = buckets[thread] =
        pair < end ? choices.BucketOf(pair) : 0;
    __syncthreads();
    if (pair < end) {
      const int earlier = SumOfFirst(
          thread, buckets, [&](int other) { return other == bucket; });
      writer.Place(pair, bucket, starts[bucket],
                   starts[bucket] + placed[bucket] + earlier);
    }
    __syncthreads();
    if (pair < end) atomicAdd(&placed[bucket], 1);
  }
}

template <class Writer>
Status SortByExpert(const Writer& writer) {
  constexpr int kMostBlocks = 128;
  const int pairs = std::max(writer.choices.pairs, 1);
  const int share = RoundUp(DivideUp(pairs, kMostBlocks), kSortThreads);
  return Launch(writer.choices.device, SortPairs<Writer>,
                DivideUp(pairs, share), kSortThreads, writer, share);
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_MOE_GPU_SORT_CUH_
