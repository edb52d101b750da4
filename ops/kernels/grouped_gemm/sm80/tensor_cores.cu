#include "ops/kernels/grouped_gemm/sm80/tensor_cores.h"

#include <cstdint>

#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/portable/dispatch.h"

namespace infini::ops::gpu {
namespace {

bool IsInPacks(const Grid& grid, int64_t length, int64_t stride = 0) {
  const Strip& first = grid.first;
  const int64_t bytes = length * first.stride;
  const int64_t offsets =
      reinterpret_cast<intptr_t>(first.data) | bytes | grid.stride | stride;
  return first.IsArrayOf(first.dtype) && offsets % kPackBytes == 0 &&
         0 < bytes && bytes < 1 << 28;
}

}  // namespace

StatusOr<bool> ProjectOnTensorCores(const Projection& p) {
  // Up to here, no sum of products of int8 overflows an int32.
  constexpr int64_t kMostInt8Depth = (1 << 17) - 1;
  const Packing& packing = p.packing;
  const DataType dtype = p.input.first.dtype;
  if (!IsInPacks(p.input, p.depth) ||
      !IsInPacks(p.weights.first, packing.ByteOf(p.depth), p.weights.stride))
    return false;
  if (IsFloat8(dtype)) return ProjectFloat8(p);
  if (!vendor::CardAt(p.whole_out->device().index()).has_mma ||
      dtype == DataType::kFloat32 ||
      (dtype == DataType::kInt8 && p.depth > kMostInt8Depth) ||
      packing.ByteOf(packing.group_size) % kPackBytes != 0)
    return false;
  INFINI_OPS_RETURN_IF_ERROR(ProjectInStages(p));
  return true;
}

}  // namespace infini::ops::gpu
