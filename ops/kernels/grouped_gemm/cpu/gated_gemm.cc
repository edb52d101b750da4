#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/cpu/kernels.h"
#include "platforms/cpu/simd.h"
#include "platforms/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/grouped_gemm/cpu/gated_gemm.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/activation/functors.h"
#include "platforms/cpu/transform-inl.h"

INFINI_OPS_BEGIN_KERNEL

void GateRow(const GroupedGemm& p, float* sums, const View1D& out) {
  const int64_t width = p.n / 2;
  const bool has_halves = p.gate.has_halves();
  View1D gates = ViewOf(sums);
  const View1D ups = gates.From(has_halves ? width : 1);
  gates.stride *= has_halves ? 1 : 2;
  Buffer buffers[2];
  float results[kBlock];
  for (int64_t left = 0; left < width; left += kBlock) {
    const int64_t count = std::min(kBlock, width - left);
    const auto read = [&](char* first, Buffer& buffer) HWY_ATTR {
      return AsArray<DataType::kFloat32>(
          View1D{first, gates.stride, gates.dtype}.From(left), count, buffer);
    };
    Transform([&](Vector<float> gate, Vector<float> up)
                  HWY_ATTR { return ApplyGate(p.gate, gate, up); },
              count, Stores::kCached, results, read(gates.data, buffers[0]),
              read(ups.data, buffers[1]));
    Convert(ViewOf(results), out.From(left), count);
  }
}

Status MultiplyAndGate(const GroupedGemm& p) {
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  const RowMap& row_map = p.row_map;
  const int64_t row_bytes = p.n * sizeof(float);
  Scratch scratch(Scratch::kOfKernel);
  auto* const sums =
      reinterpret_cast<float*>(scratch.Reserve(row_map.rows * row_bytes));
  if (!sums) return OutOfMemory(row_map.rows * row_bytes);
  GroupedGemm plain = p;
  plain.gate = {};
  plain.keeps_other_rows = true;
  plain.out = {{ViewOf(sums), row_bytes}, 1, 0};
  INFINI_OPS_RETURN_IF_ERROR(
      Dispatcher<GroupedGemm>(GroupedGemmKernels())(plain));
  ParallelFor(row_map.UsedSlots(), p.n, [&](int64_t begin, int64_t end) {
    for (int64_t slot = begin; slot < end; ++slot) {
      const int64_t row = row_map.RowOf(slot);
      if (row >= 0 && row_map.ExpertOf(slot / row_map.block_size) >= 0)
        GateRow(p, sums + row * p.n, p.out[row]);
    }
  });
  return {};
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

Status RunGatedGemm(const GroupedGemm& p) {
#define INFINI_OPS_IN_TARGET(space) space::MultiplyAndGate(p)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
