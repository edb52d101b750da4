#include <algorithm>
#include <cstdint>

#include "ops/kernels/moe/sum.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kTogether = 8;  // Loads in flight.

// A thread sums kSize columns. Tokens lie along z.
template <class T, int kSize>
__global__ void SumTerms(const Terms terms) {
  using Elements = Pack<T, kSize>;
  const int64_t column =
      (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * kSize;
  const bool is_inside = column < terms.width;
  const int own_term = Lane() % kTogether;
  const char* from = terms.input[blockIdx.z].From(column).data;
  float sums[kSize] = {};
  vendor::GridDependencySync();
#pragma unroll 1
  for (int64_t first = 0; first < terms.count; first += kTogether) {
    const bool counts =
        first + own_term < terms.count &&
        terms.Counts(terms.ids[blockIdx.z].data, first + own_term);
    Elements packs[kTogether] = {};
#pragma unroll
    for (int i = 0; i < kTogether; ++i, from += terms.term_stride) {
      if (vendor::AnyLane(counts && own_term == i) && is_inside)
        packs[i] = Elements::Load(from);
    }
#pragma unroll
    for (const Elements& loaded : packs) {
      const Elements pack = loaded.Now();
#pragma unroll
      for (int k = 0; k < kSize; ++k) sums[k] += CastTo<float>(pack[k]);
    }
  }
  if (!is_inside) return;
  Elements::From([&](int k) {
    return CastTo<T>(sums[k]);
  }).Store(terms.output[blockIdx.z].From(column).data);
}

template <class T, int kSize>
Status LaunchSums(Terms terms) {
  constexpr int64_t kMostTokens = (1 << 16) - 1;
  const int threads =
      std::min<int64_t>(RoundUp(terms.width / kSize, vendor::kWarpWidth), 128);
  for (; terms.tokens > 0; terms.tokens -= kMostTokens) {
    const dim3 grid(DivideUp(terms.width, threads * kSize), 1,
                    std::min(terms.tokens, kMostTokens));
    INFINI_OPS_RETURN_IF_ERROR(
        Launch(terms.device, SumTerms<T, kSize>, grid, threads, terms));
    for (View2D* matrix : {&terms.input, &terms.output, &terms.ids})
      matrix->first = (*matrix)[grid.z];
  }
  return {};
}

// A few tokens end sooner with more threads.
template <class T>
Status SumAs(const Terms& terms) {
  const int64_t size = terms.tokens * terms.width;
  const bool is_in_packs =
      HasRowsInPacks(terms.input, terms.width, terms.term_stride) &&
      HasRowsInPacks(terms.output, terms.width);
  if (size <= 1 << 14 || !is_in_packs) return LaunchSums<T, 1>(terms);
  return size <= 1 << 17 ? LaunchSums<T, 2>(terms)
                         : LaunchSums<T, kPackSize<T>>(terms);
}

}  // namespace

Status SumChoices(const Terms& terms) {
  if (terms.width == 0) return {};
  auto* sum = SumAs<float>;
  VisitDataType<kHalves>(terms.input.first.dtype, [&](auto dtype) {
    sum = SumAs<Element<decltype(dtype)::value>>;
  });
  return sum(terms);
}

}  // namespace infini::ops::gpu
