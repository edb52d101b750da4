// The SIMT kernel's loads to shared memory, of any dtype and layout.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_SIMT_STAGE_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_SIMT_STAGE_CUH_

#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/scaled_latent.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/portable/float8.h"

namespace infini::ops::gpu {

inline constexpr int kSimtThreads = 256;

struct RowLayout {
  DataType dtype;
  bool is_scaled_latent;
  int64_t stride;
};

// Returns an element of a row whose bytes are `stride` apart.
INFINI_OPS_INLINE float ScaledLatentAt(const char* row, int64_t stride,
                                       int column) {
  const auto bytes = [&](int offset, int count) {
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < count; ++i)
      bits |= uint32_t{static_cast<uint8_t>(row[(offset + i) * stride])}
              << 8 * i;
    return bits;
  };
  using Row = ScaledLatent;
  if (column >= Row::kLatentSize)
    return BitCast<float>(
        bytes(Row::kRopeOffset + 2 * (column - Row::kLatentSize), 2) << 16);
  return Float8Format::Of(DataType::kFloat8E4M3).Decode(bytes(column, 1)) *
         BitCast<float>(
             bytes(Row::kScalesOffset + column / Row::kGroupSize * 4, 4));
}

// The block copies the `kChunk` columns from `first`. Null rows, and columns
// from `size` on, become zeros. Inlined, its many dtypes would take most of the
// build's time.
template <int kChunk, class V, int kCount, int kPitch>
__device__ __noinline__ void StageChunk(const char* const (&rows)[kCount],
                                        RowLayout layout, int64_t first,
                                        int64_t size, V (&to)[kCount][kPitch]) {
  constexpr int kAtOnce = kSimtThreads / kChunk;
  const int own = threadIdx.x % kChunk, row = threadIdx.x / kChunk;
  const int64_t column = first + own;
  if (layout.is_scaled_latent) {
#pragma unroll 1
    for (int i = row; i < kCount; i += kAtOnce)
      to[i][own] = rows[i] && column < size
                       ? ScaledLatentAt(rows[i], layout.stride, column)
                       : 0;
    return;
  }
  constexpr DataTypeSet::Mask kDtypes = kAllDataTypes.Without(
      kNumbers.Without(kIsDouble<V> ? kFloats : kHalfAndSingle));
  VisitElement<kDtypes>(layout.dtype, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    T loaded[kCount / kAtOnce] = {};
#pragma unroll
    for (int i = 0; i < kCount / kAtOnce; ++i) {
      const char* from = rows[row + i * kAtOnce];
      if (from && column < size)
        loaded[i] = *reinterpret_cast<const T*>(from + column * layout.stride);
    }
#pragma unroll
    for (int i = 0; i < kCount / kAtOnce; ++i)
      to[row + i * kAtOnce][own] = CastTo<V>(loaded[i]);
  });
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_SIMT_STAGE_CUH_
