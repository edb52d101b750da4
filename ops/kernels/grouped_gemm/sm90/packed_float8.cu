// W8A8: the inputs are quantized to float8, with a scale for each step, and
// multiplied by packed float8 weights.

#include <cstdint>
#include <cstdlib>

#include "ops/kernels/grouped_gemm/sm90/float8_mainloop.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernel.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

constexpr int kEach = 16, kLanes = BlockScales::kSide / kEach;
constexpr int kThreads = 256;

int64_t TokensOf(const GroupedGemm& p) {
  return DivideUp(p.row_map.rows, p.row_map.top_k);
}

int64_t GroupsOf(const GroupedGemm& p) {
  return TokensOf(p) * (p.k / BlockScales::kSide);
}

int64_t QuantizedBytes(const GroupedGemm& p) {
  return GroupsOf(p) * (BlockScales::kSide + sizeof(float));
}

// The scales are column-major, as a tile reads them.
template <class T>
__global__ void __launch_bounds__(kThreads)
    QuantizeInputs(const View2D input, const unsigned tokens,
                   const unsigned steps, char* const codes,
                   float* const scales) {
  constexpr float kLargest = 448, kTiny = 0x1p-100f;
  vendor::GridDependencySync();
  if constexpr (vendor::kHasWgmma) {
    const unsigned own =
        blockIdx.x * (kThreads / kLanes) + threadIdx.x / kLanes;
    const unsigned group = min(own, tokens * steps - 1);
    const unsigned token = group / steps, step = group % steps;
    const int place = threadIdx.x % kLanes * kEach;
    const auto values = Pack<T, kEach>::Load(
        input[token].data + (step * BlockScales::kSide + place) * sizeof(T));
    float largest = kTiny;
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      largest = fmaxf(largest, fabsf(CastTo<float>(values[i])));
    largest = AcrossLanes<kLanes>(largest,
                                  [](float a, float b) { return fmaxf(a, b); });
    if (own != group) return;
    const float inverse = vendor::Divide(kLargest, largest);
    const auto scaled = [&](int i) {
      return CastTo<float>(values[persistent::PackedColumnAt(i)]) * inverse;
    };
    Pack<uint16_t>::From([&](int i) {
      return vendor::EncodeFloat8</*kE4M3=*/true>(scaled(2 * i),
                                                  scaled(2 * i + 1));
    }).Store(codes + int64_t{group} * BlockScales::kSide + place);
    if (place == 0) scales[step * tokens + token] = largest / kLargest;
  }
}

}  // namespace

bool SupportsHopperFloat8Gemm(const GroupedGemm& p) {
  if (getenv("OLD") || getenv("A16")) return false;  // KNOB
  return p.allows_float8 && IsPacked(p) &&
         kHalves.contains(p.input.first.dtype) &&
         p.packed.layout.row_bytes() == persistent::kFloat8Layout.row_bytes() &&
         (p.row_map.block_size > 64 || getenv("A8")) &&
         persistent::CanPlan(p) &&  // KNOB
         GroupsOf(p) < 1 << 30;
}

size_t HopperFloat8GemmWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(QuantizedBytes(p));
}

Status RunHopperFloat8Gemm(const GroupedGemm& p) {
  const int device = p.whole_out->device().index();
  const Workspace workspace(device, QuantizedBytes(p));
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  const unsigned tokens = TokensOf(p), steps = p.k / BlockScales::kSide;
  char* const codes = workspace.data();
  char* const scales = codes + tokens * p.k;
  INFINI_OPS_RETURN_IF_ERROR(Launch(device,
                                    p.input.first.dtype == DataType::kFloat16
                                        ? QuantizeInputs<vendor::Float16>
                                        : QuantizeInputs<vendor::BFloat16>,
                                    DivideUp(GroupsOf(p) * kLanes, kThreads),
                                    kThreads, p.input, tokens, steps, codes,
                                    reinterpret_cast<float*>(scales)));
  GroupedGemm quantized = p;
  quantized.input = {{codes, 1, DataType::kFloat8E4M3}, p.k};
  quantized.block_scales.inputs = {
      {scales, int64_t{tokens} * 4, DataType::kFloat32}, 4};
  return persistent::Run<persistent::Float8Mainloop</*kPacked=*/true>>(
      quantized);
}

}  // namespace infini::ops::gpu
