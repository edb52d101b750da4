// A warp's product of 16 x 16 matrices, on any vendor's card:
//
//   template <int kCount, mma::Order kOrder, class T>
//   void vendor::Mma(mma::Sums* sums, const mma::Operand& a, const T* b,
//                    int pitch);
//
// It adds `a` times a matrix to each of `kCount` sums. `T` is Float16 or
// BFloat16. The matrices are in shared memory, in rows that are `pitch`
// elements apart and aligned to 16 bytes. With kAlongK the first is
// transpose(b), and each next one is 16 rows further down. With kAcrossK the
// first is `b`, and each next one is 16 columns further on.
//
// An adapter with matrix instructions defines INFINI_OPS_GPU_MMA as the header
// that has this function. It also has vendor::Exp2, for the softmax between two
// products, whose results below 2^-126 may become zero.

#ifndef INFINI_OPS_PLATFORMS_GPU_MMA_CUH_
#define INFINI_OPS_PLATFORMS_GPU_MMA_CUH_

#include "platforms/gpu/mma_fragment.cuh"

#ifdef INFINI_OPS_GPU_MMA
#include INFINI_OPS_GPU_MMA
#else
#include "platforms/gpu/plain_mma.cuh"
#endif

#endif  // INFINI_OPS_PLATFORMS_GPU_MMA_CUH_
