// Decode multiplies a float8 cache in float16, which takes one instruction for
// two values where bfloat16 takes four. So any queries become float16.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_HALF_QUERIES_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_HALF_QUERIES_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "platforms/nvidia/float8.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

// Makes a lane's part of a bfloat16 row float16, and returns what it was
// divided by: the power of 2 that leaves the row's largest element below 2^15.
template <int kQuads>
INFINI_OPS_INLINE float Rescale(uint2 (&quads)[kQuads]) {
  uint32_t sizes = 0;
#pragma unroll
  for (const uint2& quad : quads)
    sizes = __vmaxu2(sizes, __vmaxu2(quad.x & 0x7F807F80, quad.y & 0x7F807F80));
  const int own = max(sizes >> 23, sizes >> 7 & 0xFF);
  const int exponent =
      max(AcrossLanes<4>(own, [](int a, int b) { return max(a, b); }), 64);
  const float factor = __int_as_float((127 + 141 - exponent) << 23);
  const auto narrowed = [&](uint32_t pair) {
    return vendor::RoundPair<vendor::Float16>(
        __uint_as_float(pair << 16) * factor,
        __uint_as_float(pair & 0xFFFF0000) * factor);
  };
#pragma unroll
  for (uint2& quad : quads) quad = {narrowed(quad.x), narrowed(quad.y)};
  return __int_as_float((exponent - 14) << 23);
}

// A warp converts the 8 rows from `first`, which hold the bytes of `q`. It
// leaves their columns as WarpRows takes them beside float8 keys, and stores
// the factor that each was divided by.
template <int kRows, int kSize>
INFINI_OPS_INLINE void MakeHalfQueries(const Problem& problem, int first,
                                       SharedRows<kRows, kSize>& to,
                                       float (&factors)[kRows]) {
  const int down = Lane() / 4, own = Lane() % 4, row = first + down;
  const Format format = problem.q_rows.format;
  uint2 quads[kSize / 16] = {};
#pragma unroll
  for (int i = 0; i < kSize / 16; ++i) {
    if (format == Format::kHalf) {
      quads[i] = reinterpret_cast<uint2*>(
          to.PackAt(first, 16 * i, down, own / 2))[own % 2];
    } else {
      quads[i].x =
          reinterpret_cast<uint32_t*>(to.PackAt(first, 8 * i, down, 0))[own];
    }
  }
  __syncwarp();
  float factor = 1;
  if (format != Format::kHalf) {
#pragma unroll
    for (uint2& quad : quads) {
      quad = format == Format::kE4M3
                 ? vendor::WidenFloat8<vendor::Float16, true>(quad.x)
                 : vendor::WidenFloat8<vendor::Float16, false>(quad.x);
    }
  } else if (problem.dtype == DataType::kBFloat16) {
    factor = Rescale(quads);
  }
  if (Lane() % 4 == 0) factors[row] = factor;
#pragma unroll
  for (int i = 0; i < kSize / 16; ++i) {
    to.Store(quads[i].x, first, 16 * i);
    to.Store(quads[i].y, first, 16 * i + 8);
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_HALF_QUERIES_CUH_
