#include "ops/kernels/grouped_gemm/sm80/tensor_cores.h"

#include <cstdint>

#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/portable/dispatch.h"

namespace infini::ops::gpu {
namespace {

bool IsInPacks(const View2D& matrix, int64_t length, int64_t stride = 0) {
  const View1D& first = matrix.first;
  const int64_t bytes = length * first.stride;
  const int64_t offsets =
      reinterpret_cast<intptr_t>(first.data) | bytes | matrix.stride | stride;
  return first.IsArrayOf(first.dtype) && offsets % kPackBytes == 0 &&
         0 < bytes && bytes < 1 << 28;
}

}  // namespace

StatusOr<bool> RunOnTensorCores(const GroupedGemm& p) {
  // Up to here, no sum of products of int8 overflows an int32.
  constexpr int64_t kMostInt8K = (1 << 17) - 1;
  const QuantScheme& quant = p.quant;
  const DataType dtype = p.input.first.dtype;
  if (!IsInPacks(p.input, p.k) ||
      !IsInPacks(p.weights.first, quant.ByteOf(p.k), p.weights.stride))
    return false;
  if (IsFloat8(dtype)) return RunFp8Gemm(p);
  if (!vendor::PropertiesOf(p.whole_out->device().index()).has_mma ||
      dtype == DataType::kFloat32 ||
      (dtype == DataType::kInt8 && p.k > kMostInt8K) ||
      quant.ByteOf(quant.group_size) % kPackBytes != 0)
    return false;
  INFINI_OPS_RETURN_IF_ERROR(RunMultistage(p));
  return true;
}

}  // namespace infini::ops::gpu
