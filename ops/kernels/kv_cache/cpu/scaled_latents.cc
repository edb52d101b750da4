#include "ops/kernels/kv_cache/scaled_latents.h"

#include <algorithm>
#include <cstdint>

#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"

namespace infini::ops::cpu {
namespace {

using Slot = ScaledLatent;

// Leaves NaN out. As integers, sizes keep their order, and the loop vectorizes.
float LargestSize(const float* group) {
  constexpr int32_t kInfinity = 0x7F800000;
  int32_t largest = 0;
  for (int i = 0; i < Slot::kGroupSize; ++i) {
    const int32_t size = BitCast<int32_t>(group[i]) & INT32_MAX;
    largest = std::max(largest, size & -(size <= kInfinity));
  }
  return BitCast<float>(largest);
}

void Encode(View1D latent, View1D rope, char* bytes) {
  float values[Slot::kLatentSize];
  Convert(latent, ViewOf(values), Slot::kLatentSize);
  for (int group = 0; group < Slot::kGroups; ++group) {
    const int start = group * Slot::kGroupSize;
    const float scale = LatentScale(LargestSize(values + start));
    Quantize(ViewOf(values + start), reinterpret_cast<uint8_t*>(bytes + start),
             Slot::kGroupSize, scale,
             Float8Format::Saturating(DataType::kFloat8E4M3));
    WriteAt(bytes + Slot::kScalesOffset + group * sizeof(scale), scale);
  }
  Convert(rope, {bytes + Slot::kRopeOffset, 2, DataType::kBFloat16},
          Slot::kRopeSize);
}

void WriteToken(const ScaledLatentJob& job, int64_t token) {
  const int64_t slot = IndexAt(job.slots, token);
  if (slot < 0) return;
  const View1D to = job.At(slot / job.block_size, slot % job.block_size);
  char staged[Slot::kBytes];
  Encode(job.latents[token], job.ropes[token],
         to.stride == 1 ? to.data : staged);
  if (to.stride != 1) Convert({staged, 1, to.dtype}, to, Slot::kBytes);
}

}  // namespace

Status WriteScaledLatents(const ScaledLatentJob& job) {
  ParallelFor(job.tokens, Slot::kBytes, [&](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) WriteToken(job, token);
  });
  return {};
}

}  // namespace infini::ops::cpu
