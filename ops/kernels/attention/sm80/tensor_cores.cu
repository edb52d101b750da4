#include "ops/kernels/attention/sm80/tensor_cores.h"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "platforms/gpu/launch.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

// The values of `Attention::variant` that follow 0.
constexpr int kWithoutHopper = 1;
constexpr int kSimt = 2;

bool IsInPacks(const Strided& array, int64_t size) {
  const int64_t offsets = reinterpret_cast<intptr_t>(array.data) |
                          array.outer_stride | array.position_stride |
                          array.head_stride | size * 2;
  return array.element_stride == 2 && offsets % kPackBytes == 0 && 0 < size &&
         size <= kMaxHeadSize;
}

// Decode reads the keys again for every 16 rows, but splits them across the
// card. So it takes longer sequences too, while prefill would leave room.
int64_t DecodeRows(const Problem& problem,
                   vendor::DeviceProperties properties) {
  const int64_t room = properties.sm_count / (problem.batch * problem.kv_heads);
  const int64_t rows =
      std::clamp<int64_t>(kMmaRows * room, kMmaRows, kHopperRows);
  // With one token a sequence on average, a prefill would most likely be idle.
  const bool is_one_step = problem.query_starts && problem.group <= rows &&
                           problem.query_capacity <= problem.batch;
  if (is_one_step) return kMaxLength;
  // Beside a prefill, short sequences are not worth two more launches unless
  // they may be many, or have many keys.
  constexpr int64_t kFewKeys = 1024;
  const int64_t mean_rows =
      problem.query_capacity * problem.group / problem.batch;
  const bool are_few = room > 0 || mean_rows >= kHopperRows;
  // Of packed keys, each sequence most likely has its own tokens'.
  const bool keys_are_packed = problem.query_starts && !problem.page_table;
  const int64_t earlier_keys =
      problem.key_capacity - (keys_are_packed ? problem.query_capacity : 0);
  const bool joins = are_few && earlier_keys <= kFewKeys;
  return joins && problem.NeedsPrefill(rows) ? 0 : rows;
}

}  // namespace

bool SuitsTensorCores(const Attention& attention) {
  const int64_t rows =
      attention.query_capacity * (attention.heads / attention.kv_heads);
  return attention.variant != kSimt && SizeOf(attention.dtype) == 2 &&
         attention.compute_type() == DataType::kFloat32 && !attention.mask &&
         IsInPacks(attention.q, attention.head_size) &&
         IsInPacks(attention.k, attention.head_size) &&
         IsInPacks(attention.v, attention.value_size) &&
         IsInPacks(attention.out, attention.value_size) &&
         std::max({rows, attention.heads, attention.key_capacity}) <=
             kMaxLength &&
         vendor::PropertiesOf(attention.device).has_mma;
}

Status AttendOnTensorCores(const Attention& attention) {
  const Problem problem(attention);
  const vendor::DeviceProperties properties =
      vendor::PropertiesOf(problem.device);
  const int64_t decode_rows = DecodeRows(problem, properties);
  // Packed sequences may be of both kinds, and only the device knows.
  const bool prefills = problem.NeedsPrefill(decode_rows);
  const bool decodes =
      !prefills || (problem.query_starts && problem.group <= decode_rows);
  const bool on_hopper =
      properties.has_wgmma && problem.variant != kWithoutHopper;

  // Each kernel waits for the one before it, so they share the workspace.
  const size_t decode_size = decodes ? DecodeWorkspace(problem, properties) : 0;
  const size_t prefill_size =
      prefills && on_hopper ? HopperPrefillWorkspace(problem, properties) : 0;
  char* workspace =
      AlignedWorkspace(std::max(decode_size, prefill_size), kPackBytes);
  if (decodes) {
    INFINI_OPS_RETURN_IF_ERROR(Decode(problem, decode_rows, properties,
                                      decode_size > 0 ? workspace : nullptr));
  }
  if (!prefills) return {};
  if (!on_hopper) return AmperePrefill(problem, decode_rows);
  return HopperPrefill(problem, decode_rows, properties,
                       prefill_size > 0 ? workspace : nullptr);
}

}  // namespace infini::ops::gpu
