#include "ops/kernels/activation/gate_sums.h"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/activation/functors.h"
#include "platforms/gpu/element.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;

// The rows lie along z.
__global__ void __launch_bounds__(kThreads)
    GateKernel(const Gate gate, const int64_t rows, const int64_t n,
               const float* const sums, const View2D out) {
  vendor::GridDependencySync();
  const int64_t column = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (2 * column >= n) return;
  for (int64_t row = blockIdx.z; row < rows; row += gridDim.z) {
    const auto sum = [&](int64_t i) {
      return sums[row * n + gate.SourceOf(i, n)];
    };
    StoreAs<kHalfAndSingle>(
        ApplyGate(gate, sum(2 * column), sum(2 * column + 1)),
        out[row].From(column).data, out.first.dtype);
  }
}

}  // namespace

Status GateSums(int device, const Gate& gate, int64_t rows, int64_t n,
                const float* sums, const View2D& out) {
  const dim3 grid(DivideUp(n / 2, kThreads), 1, std::min<int64_t>(rows, 1024));
  return Launch(device, GateKernel, grid, kThreads, gate, rows, n, sums, out);
}

}  // namespace infini::ops::gpu
