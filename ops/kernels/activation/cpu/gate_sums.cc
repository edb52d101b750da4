#include "ops/kernels/activation/gate_sums.h"

#include <algorithm>
#include <cstdint>

#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/activation/cpu/gate_sums.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/activation/functors.h"
#include "platforms/cpu/transform-inl.h"

INFINI_OPS_BEGIN_KERNEL

void GateRow(const Gate& how, int64_t n, float* sums, const View1D& out) {
  const int64_t width = n / 2;
  View1D gates = ViewOf(sums);
  const View1D ups = gates.From(how.SourceOf(1, n));
  gates.stride *= how.has_halves() ? 1 : 2;
  Buffer buffers[2];
  float results[kBlock];
  for (int64_t left = 0; left < width; left += kBlock) {
    const int64_t count = std::min(kBlock, width - left);
    const auto read = [&](char* first, Buffer& buffer) HWY_ATTR {
      return AsArray<DataType::kFloat32>(
          View1D{first, gates.stride, gates.dtype}.From(left), count, buffer);
    };
    Transform([&](Vector<float> gate, Vector<float> up)
                  HWY_ATTR { return ApplyGate(how, gate, up); },
              count, Stores::kCached, results, read(gates.data, buffers[0]),
              read(ups.data, buffers[1]));
    Convert(ViewOf(results), out.From(left), count);
  }
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

void GateSums(const Gate& gate, int64_t n, float* sums, const View1D& out) {
#define INFINI_OPS_IN_TARGET(space) space::GateRow(gate, n, sums, out)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
