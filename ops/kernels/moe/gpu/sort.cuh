#ifndef INFINI_OPS_OPS_KERNELS_MOE_GPU_SORT_CUH_
#define INFINI_OPS_OPS_KERNELS_MOE_GPU_SORT_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/moe/choices.h"
#include "platforms/gpu/block_scan.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {

inline constexpr int kSortThreads = 512;

// Pairs that a block places at once. A pack has a bit for each.
inline constexpr int kSortRound = 8 * kPackBytes;

// Calls `count(pair, bucket)` for each pair.
template <class Count>
INFINI_OPS_INLINE void CountPairs(const Choices& choices, Count count) {
  constexpr int kTogether = 4;  // Loads in flight.
  constexpr int kSize = kPackSize<int32_t>, kSweep = kSortThreads * kSize;
  const View1D ids{choices.ids.outer.first.data, choices.ids.outer.stride};
  int first = 0;
  if (choices.ids.outer.first.dtype == DataType::kInt32 &&
      choices.ids.inner_size == 1 &&
      StartsWithPack<int32_t, kSize>(ids, kSize)) {
    const int end = choices.pairs / kSize * kSize;
#pragma unroll 1
    for (first = threadIdx.x * kSize; first < end;
         first += kTogether * kSweep) {
      Pack<int32_t> packs[kTogether];
#pragma unroll
      for (int i = 0, at = first; i < kTogether; ++i, at += kSweep)
        if (at < end) packs[i] = Pack<int32_t>::Load(ids.From(at).data);
#pragma unroll
      for (int i = 0, at = first; i < kTogether && at < end;
           ++i, at += kSweep) {
#pragma unroll
        for (int k = 0; k < kSize; ++k)
          count(at + k, choices.BucketOfId(packs[i][k]));
      }
    }
    first = end;
  }
#pragma unroll 1
  for (first += threadIdx.x; first < choices.pairs;
       first += kTogether * kSortThreads) {
    int64_t found[kTogether];
#pragma unroll
    for (int i = 0, at = first; i < kTogether; ++i, at += kSortThreads)
      found[i] = at < choices.pairs ? IndexAt(choices.ids[at]) : 0;
#pragma unroll
    for (int i = 0, at = first; i < kTogether; ++i, at += kSortThreads)
      if (at < choices.pairs) count(at, choices.BucketOfId(found[i]));
  }
}

// Returns how many of the bits below `bit` are set.
INFINI_OPS_INLINE int CountBelow(int bit, const uint32_t* words) {
  const auto pack = Pack<uint32_t>::Load(words);
  int count = 0;
#pragma unroll
  for (int i = 0; i < kPackSize<uint32_t>; ++i, bit -= 32) {
    if (bit > 0) count += __popc(bit < 32 ? pack[i] << (32 - bit) : pack[i]);
  }
  return count;
}

// Each block places `share` pairs. It first counts all of them for itself,
// which spares a second launch and any workspace.
template <class Writer>
__global__ void __launch_bounds__(kSortThreads)
    SortPairs(const Writer writer, const int share) {
  constexpr int kBuckets = kMostExperts + 1;
  __shared__ int counts[kBuckets], starts[kBuckets], placed[kBuckets];
  __shared__ __align__(kPackBytes)
      uint32_t members[kBuckets][kPackSize<uint32_t>];  // In a round.
  const Choices& choices = writer.choices;
  const int thread = threadIdx.x, begin = blockIdx.x * share;
  const int end = begin + share < choices.pairs ? begin + share : choices.pairs;
#pragma unroll 1
  for (int i = thread; i <= choices.experts; i += kSortThreads) {
    counts[i] = placed[i] = 0;
    Pack<uint32_t>::Filled(0).Store(members[i]);
  }
  __syncthreads();
  vendor::GridDependencySync();
  CountPairs(choices, [&](int pair, int bucket) {
    atomicAdd(pair < begin ? &placed[bucket] : &counts[bucket], 1);
  });
  const auto join_round = [&](int pair) {
    if (thread >= kSortRound || pair >= end) return -1;
    const int bucket = choices.BucketOf(pair);
    atomicOr(&members[bucket][thread / 32], 1u << thread % 32);
    return bucket;
  };
  int bucket = join_round(begin + thread);
  __syncthreads();

  // A thread takes a run of buckets.
  const int run = choices.experts / kSortThreads + 1, own = thread * run;
  const int own_end =
      own + run <= choices.experts ? own + run : choices.experts + 1;
  int slots = 0;
#pragma unroll 1
  for (int i = own; i < own_end; ++i) {
    const unsigned count = counts[i] += placed[i], unit = writer.unit;
    starts[i] = slots;
    if (i < choices.experts) slots += (count + unit - 1) / unit * unit;
  }
  __shared__ ScanStorage<kSortThreads> scan;
  const int start = ExclusiveScan(slots, scan);
#pragma unroll 1
  for (int i = own; i < own_end; ++i) starts[i] += start;
  __syncthreads();

#pragma unroll 1
  for (int first = begin;;) {
    if (bucket >= 0) {
      writer.Place(first + thread, bucket, starts[bucket],
                   starts[bucket] + placed[bucket] +
                       CountBelow(thread, members[bucket]));
    }
    if ((first += kSortRound) >= end) break;
    __syncthreads();
    if (bucket >= 0) {
      atomicAdd(&placed[bucket], 1);
      atomicXor(&members[bucket][thread / 32], 1u << thread % 32);
    }
    bucket = join_round(first + thread);
    __syncthreads();
  }
  writer.Summarize(counts, starts, blockIdx.x * kSortThreads + thread,
                   gridDim.x * kSortThreads);
}

template <class Writer>
Status SortByExpert(const Writer& writer) {
  constexpr int kMostBlocks = 128;
  constexpr int kExpertsEach = 32;  // Whose summary a block writes.
  const int pairs = std::max(writer.choices.pairs, 1);
  const int share = RoundUp(DivideUp(pairs, kMostBlocks), kSortRound);
  const int blocks = std::max(DivideUp(pairs, share),
                              DivideUp(writer.choices.experts, kExpertsEach));
  return Launch(writer.choices.device, SortPairs<Writer>, blocks, kSortThreads,
                writer, share);
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_MOE_GPU_SORT_CUH_
