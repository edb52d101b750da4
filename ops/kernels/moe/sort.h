// `SortByExpert(writer)` gives each pair a slot, on whichever backend is
// compiling the kernel. Buckets follow each other, and pairs keep their order.
//
//   struct Writer {
//     // `start` is the bucket's first slot.
//     INFINI_OPS_HOST_DEVICE void Place(int pair, int bucket, int start,
//                                       int slot) const;
//
//     // Gets each bucket's count and first slot, and does one thread's share.
//     INFINI_OPS_HOST_DEVICE void Summarize(const int* counts,
//                                           const int* starts,
//                                           int thread, int threads) const;
//
//     Choices choices;
//     int unit;  // Each bucket starts at a multiple of it.
//   };

// No include guard: both files have their own.

#ifdef INFINI_OPS_GPU_ADAPTER
#include "ops/kernels/moe/gpu/sort.cuh"
#else
#include "ops/kernels/moe/cpu/sort.h"
#endif
