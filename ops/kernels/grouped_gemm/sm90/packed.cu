#include <cstdlib>

#include "ops/kernels/grouped_gemm/sm90/kernel.cuh"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/packed_mainloop.cuh"

namespace infini::ops::gpu {

bool SupportsHopperPackedGemm(const GroupedGemm& p) {
  if (getenv("OLD")) return false;  // KNOB
  return IsPacked(p) && kHalves.contains(p.input.first.dtype) &&
         (p.row_map.block_size > 16 || getenv("NEW")) &&
         persistent::CanPlan(p);  // KNOB
}

Status RunHopperPackedGemm(const GroupedGemm& p) {
  using persistent::PackedMainloop;
  return p.input.first.dtype == DataType::kFloat16
             ? persistent::Run<PackedMainloop<vendor::Float16>>(p)
             : persistent::Run<PackedMainloop<vendor::BFloat16>>(p);
}

}  // namespace infini::ops::gpu
