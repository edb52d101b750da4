#include "ops/kernels/attention/sm80/kernels.h"

#include <algorithm>
#include <cstdint>

#include "infini/ops/runtime/trace.h"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "platforms/gpu/launch.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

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

bool SuitsTensorCores(const Attention& attention) {
  const int64_t rows =
      attention.query_capacity * (attention.heads / attention.kv_heads);
  return attention.batch > 0 && SizeOf(attention.dtype) == 2 &&
         attention.compute_type() == DataType::kFloat32 && !attention.mask &&
         IsInPacks(attention.q, attention.head_size) &&
         IsInPacks(attention.k, attention.head_size) &&
         IsInPacks(attention.v, attention.value_size) &&
         IsInPacks(attention.out, attention.value_size) &&
         std::max({rows, attention.heads, attention.key_capacity}) <=
             kMaxLength &&
         vendor::PropertiesOf(attention.device).has_mma;
}

// Which sequences go to which kernel.
struct Split {
  explicit Split(const Attention& attention)
      : problem(attention),
        properties(vendor::PropertiesOf(problem.device)),
        decode_rows(DecodeRows(problem, properties)),
        prefills(problem.NeedsPrefill(decode_rows)),
        decodes(!prefills ||
                (problem.query_starts && problem.group <= decode_rows)) {}

  size_t decode_bytes() const {
    return decodes ? DecodeBytes(problem, properties) : 0;
  }

  size_t hopper_bytes() const {
    return HopperPrefillBytes(problem, properties);
  }

  Status DecodeAny(const Workspace& workspace) const {
    INFINI_OPS_RETURN_IF_ERROR(workspace.status());
    if (!decodes) return {};
    TraceKernel(kSplitKvDecode);
    return Decode(problem, decode_rows, properties,
                  decode_bytes() > 0 ? workspace.data() : nullptr);
  }

  Problem problem;
  vendor::DeviceProperties properties;
  int64_t decode_rows;
  bool prefills;
  bool decodes;
};

}  // namespace

bool SupportsDecode(const Attention& attention) {
  return SuitsTensorCores(attention) && !Split(attention).prefills;
}

size_t DecodeWorkspace(const Attention& attention) {
  return Workspace::SizeFor(Split(attention).decode_bytes());
}

Status RunDecode(const Attention& attention) {
  const Split split(attention);
  return split.DecodeAny(Workspace(attention.device, split.decode_bytes()));
}

bool SupportsHopperPrefill(const Attention& attention) {
  return SupportsAmperePrefill(attention) &&
         vendor::PropertiesOf(attention.device).has_wgmma;
}

// Each kernel waits for the one before it, so they share the workspace.
size_t HopperPrefillWorkspace(const Attention& attention) {
  const Split split(attention);
  return Workspace::SizeFor(
      std::max(split.decode_bytes(), split.hopper_bytes()));
}

Status RunHopperPrefill(const Attention& attention) {
  const Split split(attention);
  const size_t bytes = split.hopper_bytes();
  const Workspace workspace(attention.device,
                            std::max(split.decode_bytes(), bytes));
  INFINI_OPS_RETURN_IF_ERROR(split.DecodeAny(workspace));
  return HopperPrefill(split.problem, split.decode_rows, split.properties,
                       bytes > 0 ? workspace.data() : nullptr);
}

bool SupportsAmperePrefill(const Attention& attention) {
  return SuitsTensorCores(attention) && Split(attention).prefills;
}

Status RunAmperePrefill(const Attention& attention) {
  const Split split(attention);
  INFINI_OPS_RETURN_IF_ERROR(
      split.DecodeAny(Workspace(attention.device, split.decode_bytes())));
  return AmperePrefill(split.problem, split.decode_rows);
}

}  // namespace infini::ops::gpu
