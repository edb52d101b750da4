#include <cstdint>

#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/float8_mainloop.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernel.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/plain_mainloop.cuh"

namespace infini::ops::gpu {

// Many rows of float8 are faster in cuBLASLt. For a dense layer of a half type,
// the GEMM family has made that choice.
bool SupportsHopperGemm(const GroupedGemm& p) {
  const DataType dtype = p.input.first.dtype;
  if (IsPacked(p) || dtype != p.weights.first.first.dtype) return false;
  const bool beats_blas =
      p.row_map.block_size <= 128 || p.block_scales.defined();
  const bool is_suited =
      kHalves.contains(dtype)
          ? !p.row_map.experts.data ||
                persistent::TakesRows(p, persistent::kMostSkinnyRows)
      : dtype == DataType::kInt8 ? p.k <= kMostInt8K
                                 : dtype == DataType::kFloat8E4M3 &&
                                       (beats_blas || is_batch_invariant());
  return is_suited && persistent::CanPlan(p);
}

bool WeightsSuitHopper(const GroupedGemm& given) {
  GroupedGemm p = given;
  p.row_map = RowMap{1};
  p.row_map.expert_count = given.row_map.expert_count;
  for (View2D* rows : {&p.input, &p.out.outer})
    *rows = {{nullptr, SizeOf(rows->first.dtype), rows->first.dtype}, 0};
  p.out.inner_size = 1;
  return IsPacked(p)
             ? kHalves.contains(p.input.first.dtype) && persistent::CanPlan(p)
             : SupportsHopperGemm(p);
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
