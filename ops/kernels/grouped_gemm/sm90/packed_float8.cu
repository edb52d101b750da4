// W8A8: the inputs are quantized to float8, with a scale for each row, and
// multiplied by packed float8 weights.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/sm90/float8_mainloop.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernel.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

constexpr int kEach = 16, kMostThreads = 512;

int64_t TokensOf(const GroupedGemm& p) {
  return DivideUp(p.row_map.rows, p.row_map.top_k);
}

int64_t QuantizedBytes(const GroupedGemm& p) {
  return TokensOf(p) * (p.k + sizeof(float));
}

// A block takes a row, and the L1 cache serves its second pass.
template <class T>
__global__ void __launch_bounds__(kMostThreads)
    QuantizeInputs(const View2D input, const int k, char* const codes,
                   float* const scales) {
  constexpr float kLargest = 448, kTiny = 0x1p-100f;
  __shared__ float of_warps[kMostThreads / vendor::kWarpWidth];
  vendor::GridDependencySync();
  if constexpr (vendor::kHasWgmma) {
    const T* const row = reinterpret_cast<const T*>(input[blockIdx.x].data);
    const int first = threadIdx.x * kEach, step = blockDim.x * kEach;
    float largest = kTiny;
    for (int at = first; at < k; at += step) {
      const auto values = Pack<T, kEach>::Load(row + at);
#pragma unroll
      for (int i = 0; i < kEach; ++i)
        largest = fmaxf(largest, fabsf(CastTo<float>(values[i])));
    }
    const auto warp_max = [](float size) {
      return BitCast<float>(vendor::MaxOfLanes(BitCast<int>(size)));
    };
    largest = warp_max(largest);
    if (Lane() == 0) of_warps[threadIdx.x / vendor::kWarpWidth] = largest;
    __syncthreads();
    largest = warp_max(
        Lane() < blockDim.x / vendor::kWarpWidth ? of_warps[Lane()] : 0);
    if (threadIdx.x == 0) scales[blockIdx.x] = largest / kLargest;
    const float inverse = kLargest / largest;
    for (int at = first; at < k; at += step) {
      const auto values = Pack<T, kEach>::Load(row + at);
      const auto scaled = [&](int i) {
        return CastTo<float>(values[persistent::PackedColumnAt(i)]) * inverse;
      };
      Pack<uint16_t>::From([&](int i) {
        return vendor::EncodeFloat8</*kE4M3=*/true>(scaled(2 * i),
                                                    scaled(2 * i + 1));
      }).Store(codes + int64_t{blockIdx.x} * k + at);
    }
  }
}

}  // namespace

bool SupportsHopperFloat8Gemm(const GroupedGemm& p) {
  return p.allows_float8 && IsPacked(p) &&
         kHalves.contains(p.input.first.dtype) &&
         p.packed.layout.row_bytes() == persistent::kFloat8Layout.row_bytes() &&
         persistent::TakesRows(p, persistent::kMostSkinnyRows / 2) &&
         persistent::CanPlan(p);
}

size_t HopperFloat8GemmWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(QuantizedBytes(p));
}

Status RunHopperFloat8Gemm(const GroupedGemm& p) {
  const int device = p.whole_out->device().index();
  const Workspace workspace(device, QuantizedBytes(p));
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  char* const codes = workspace.data();
  auto* const scales = reinterpret_cast<float*>(codes + TokensOf(p) * p.k);
  const int threads =
      std::min<int64_t>(RoundUp(p.k / kEach, vendor::kWarpWidth), kMostThreads);
  INFINI_OPS_RETURN_IF_ERROR(Launch(device,
                                    p.input.first.dtype == DataType::kFloat16
                                        ? QuantizeInputs<vendor::Float16>
                                        : QuantizeInputs<vendor::BFloat16>,
                                    TokensOf(p), threads, p.input,
                                    static_cast<int>(p.k), codes, scales));
  GroupedGemm quantized = p;
  quantized.input = {{codes, 1, DataType::kFloat8E4M3}, p.k};
  INFINI_OPS_ASSIGN_OR_RETURN(plan, persistent::PlanFor(quantized));
  plan.input_scales = scales;
  return persistent::Run<persistent::Float8Mainloop</*kPacked=*/true>>(
      quantized, plan);
}

}  // namespace infini::ops::gpu
