// The GPU's side of StoreQuantized and QuantizeKernel.

#ifndef INFINI_OPS_OPS_KERNELS_QUANTIZATION_GPU_ROWS_CUH_
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_GPU_ROWS_CUH_

#include <array>
#include <cstddef>
#include <cstdint>

#include "ops/kernels/quantization/quantization.h"
#include "platforms/gpu/quantize.cuh"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {

template <class Row>
INFINI_OPS_INLINE bool LeadsRow(Row& row) {
  return row.team().member() == 0;
}

struct LargerBits {
  static constexpr int32_t kIdentity = 0;

  INFINI_OPS_INLINE int32_t operator()(int32_t a, int32_t b) const {
    return a > b ? a : b;
  }
};

template <int kSize>
INFINI_OPS_INLINE int32_t LargestBits(const Pack<float, kSize>& pack) {
  int32_t largest = 0;
#pragma unroll
  for (int k = 0; k < kSize; ++k)
    largest = LargerBits()(largest, BitCast<int32_t>(pack[k]) & kSizeBits);
  return largest;
}

template <class Row, class Function>
INFINI_OPS_INLINE float LargestSize(Row& row, Function function) {
  std::array<int32_t, 1> largest = {};
  row.template ForEachResult<float>(function, [&](const auto& results, auto) {
    largest[0] = LargerBits()(largest[0], LargestBits(results));
  });
  return BitCast<float>(row.team().Reduce(LargerBits(), largest)[0]);
}

template <bool kIsExact, int kSize>
INFINI_OPS_INLINE Pack<float, kSize> Scaled(const Pack<float, kSize>& results,
                                            float scale) {
  if constexpr (kIsExact) {
    return Divided(results, scale);
  } else {
    // The shift keeps the inverse of any scale a normal number.
    const float size = fabsf(scale);
    const float shift = size < 0x1p-64f  ? 0x1p64f
                        : size > 0x1p64f ? 0x1p-64f
                                         : 1;
    const float inverse = vendor::Divide(1, scale * shift);
    return Pack<float, kSize>::From(
        [&](int k) { return results[k] * inverse * shift; });
  }
}

template <class Row, class Function, class Rule>
INFINI_OPS_INLINE void WriteQuantized(Row& row, Function function, float scale,
                                      Rule rule) {
  row.template ForEachResult<float>(
      function, [&](const auto& results, auto store) {
        const auto scaled = Scaled<Rule::kIsExact>(results, scale);
        store(rule.dtype == DataType::kInt8
                  ? AsInt8(scaled)
                  : Encoded(scaled,
                            Float8Format::Saturating(DataType::kFloat8E4M3)));
      });
}

constexpr size_t WorkspaceForScratch(size_t bytes) {
  return Workspace::SizeFor(bytes);
}

template <class Use>
Status WithScratch(Device device, size_t bytes, Use use) {
  const Workspace workspace(device.index(), bytes);
  return workspace.status().ok() ? use(workspace.data()) : workspace.status();
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_GPU_ROWS_CUH_
