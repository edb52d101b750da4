#include <algorithm>
#include <cstdint>
#include <cstring>

#include "ops/kernels/kv_cache/kv_cache.h"
#include "platforms/cpu/convert.h"
#include "platforms/cpu/parallel.h"
#include "platforms/portable/arrays.h"

namespace infini::ops::cpu {
namespace {

void QuantizeRun(View1D from, View1D to, int64_t count, View1D scales,
                 Float8Format format) {
  Buffer buffer;
  // A run has one scale, unless the heads lie side by side.
  const int64_t step = scales.stride == 0 ? kBlock : 1;
  for (int64_t done = 0; done < count; done += step) {
    const int64_t part = std::min(step, count - done);
    float scale = 1;
    if (scales.data) std::memcpy(&scale, scales.From(done).data, sizeof(scale));
    char* codes = to.stride == 1 ? to.From(done).data : buffer.bytes;
    Quantize(from.From(done), reinterpret_cast<uint8_t*>(codes), part, scale,
             format);
    if (to.stride != 1) Convert(buffer.As(to.dtype), to.From(done), part);
  }
}

// A cache of keys may hold them in groups of 16 bytes: too few for a call each.
constexpr int64_t kGroup = 16;

// Whether the first axis is one such group, and the second steps through more
// that follow each other in the token and have one scale.
bool HasGroups(const CachePlan& plan) {
  const Span<Axis> axes = plan.elements.axes();
  const int64_t size = SizeOf(plan.dtype), stored = plan.quantizes ? 1 : size;
  return axes.size() > 1 && axes[0].size * stored == kGroup &&
         axes[0].strides == Offsets{size, stored} &&
         axes[1].strides[CachePlan::kTokens] == axes[0].size * size &&
         axes[1].strides[CachePlan::kScale] == 0 &&
         axes[1].size * kGroup <= int64_t{sizeof(Buffer)};
}

void WriteGroups(const CachePlan& plan, View1D from, View1D to, int64_t count,
                 View1D scales) {
  Buffer buffer;
  if (plan.quantizes) {
    QuantizeRun({from.data, SizeOf(plan.dtype), plan.dtype},
                buffer.As(to.dtype), count * kGroup, scales, plan.format);
    from.data = buffer.bytes;
  }
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to.From(i).data, from.data + i * kGroup, kGroup);
}

void WriteToken(const CacheJob& job, int64_t token) {
  const CachePlan& plan = job.plan;
  std::array<char*, 4> at;
  for (size_t i = 0; i < at.size(); ++i)
    at[i] = static_cast<char*>(job.data[i]) + token * plan.tokens.strides[i];
  const int64_t slot = IndexAt(at[CachePlan::kSlots], plan.slot_dtype);
  if (slot < 0) return;
  at[CachePlan::kCache] += slot / plan.block_size * plan.block_stride +
                           slot % plan.block_size * plan.slot_stride;

  const Span<Axis> axes = plan.elements.axes();
  const bool grouped = HasGroups(plan);
  const Span<Axis> outer(&axes[grouped], axes.size() - grouped);
  const int64_t positions = plan.elements.size() / (grouped ? axes[0].size : 1);
  ForEachRun(outer, 0, positions, [&](const Offsets& offsets, int64_t count) {
    const auto view = [&](int i, DataType dtype) {
      return View1D{at[i] + offsets[i], outer[0].strides[i], dtype};
    };
    const View1D from = view(CachePlan::kTokens, plan.dtype);
    const View1D to =
        view(CachePlan::kCache, plan.quantizes ? DataType::kUInt8 : plan.dtype);
    const View1D scales = view(CachePlan::kScale, DataType::kFloat32);
    if (grouped) return WriteGroups(plan, from, to, count, scales);
    plan.quantizes ? QuantizeRun(from, to, count, scales, plan.format)
                   : Convert(from, to, count);
  });
}

}  // namespace

Status WriteCaches(const std::array<CacheJob, 2>& jobs) {
  const int64_t elements =
      jobs[0].plan.elements.size() + jobs[1].plan.elements.size();
  ParallelFor(jobs[0].plan.tokens.size, elements,
              [&](int64_t begin, int64_t end) {
                for (const CacheJob& job : jobs) {
                  for (int64_t token = begin; token < end; ++token)
                    WriteToken(job, token);
                }
              });
  return {};
}

}  // namespace infini::ops::cpu
