#include <cstdint>

#include "ops/kernels/activation/gate_sums.h"
#include "ops/kernels/grouped_gemm/cpu/kernels.h"
#include "platforms/cpu/tasks.h"

namespace infini::ops::cpu {

Status RunGatedGemm(const GroupedGemm& p) {
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  const RowMap& row_map = p.row_map;
  const int64_t row_bytes = p.n * sizeof(float);
  Scratch scratch(Scratch::kOfKernel);
  char* const sums = scratch.Reserve(row_map.rows * row_bytes);
  if (!sums) return OutOfMemory(row_map.rows * row_bytes);
  GroupedGemm plain = p;
  plain.gate = {};
  plain.keeps_other_rows = true;
  plain.out = {{{sums, sizeof(float), DataType::kFloat32}, row_bytes}, 1, 0};
  INFINI_OPS_RETURN_IF_ERROR(
      Dispatcher<GroupedGemm>(GroupedGemmKernels())(plain));
  ParallelFor(row_map.UsedSlots(), p.n, [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      const int64_t row = row_map.RowOf(slot);
      if (row < 0 || row_map.ExpertOf(slot / row_map.block_size) < 0) continue;
      GateSums(p.gate, p.n, reinterpret_cast<float*>(sums) + row * p.n,
               p.out[row]);
    }
  });
  return {};
}

}  // namespace infini::ops::cpu
