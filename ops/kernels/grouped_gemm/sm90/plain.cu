#include <cstdint>

#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/float8_mainloop.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernel.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/plain_mainloop.cuh"

namespace infini::ops::gpu {

// Many rows of float8 are faster in cuBLASLt.
bool SupportsHopperGemm(const GroupedGemm& p) {
  const DataType dtype = p.input.first.dtype;
  if (IsPacked(p) || dtype != p.weights.first.first.dtype) return false;
  const int64_t rows = p.row_map.block_size;
  const bool is_suited = kHalves.contains(dtype)
                             ? rows > persistent::kMostSkinnyRows
                         : dtype == DataType::kInt8
                             ? p.k <= kMostInt8K
                             : dtype == DataType::kFloat8E4M3 &&
                                   (rows <= 128 || p.block_scales.defined());
  return is_suited && persistent::CanPlan(p);
}

Status RunHopperGemm(const GroupedGemm& p) {
  using persistent::PlainMainloop;
  INFINI_OPS_ASSIGN_OR_RETURN(plan, persistent::PlanFor(p));
  switch (p.input.first.dtype) {
    case DataType::kFloat16:
      return persistent::Run<PlainMainloop<vendor::Float16>>(p, plan);
    case DataType::kBFloat16:
      return persistent::Run<PlainMainloop<vendor::BFloat16>>(p, plan);
    case DataType::kInt8:
      return persistent::Run<PlainMainloop<int8_t>>(p, plan);
    default:
      return persistent::Run<persistent::Float8Mainloop</*kPacked=*/false>>(
          p, plan);
  }
}

}  // namespace infini::ops::gpu
