// The SIMT GEMM, which takes any layout on any vendor's GPU.

#include <cstdint>
#include <cstdlib>

#include "ops/kernels/gemm/gpu/epilogue.cuh"
#include "ops/kernels/gemm/gpu/kernels.h"
#include "ops/kernels/gemm/gpu/simt_mainloop.cuh"
#include "platforms/gpu/element.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kSide = SimtMainloop::kSide;

// The rows of a matrix from `first` on, of which it has `count`.
template <class T>
INFINI_OPS_INLINE auto LinesOf(const Matrices& matrices, int64_t batch,
                               int64_t first, int64_t count) {
  return SimtMainloop::Of(
      count - first,
      std::abs(matrices.column_stride) <= std::abs(matrices.row_stride),
      [=](int line, int64_t k) {
        return *reinterpret_cast<const T*>(matrices.At(batch, first + line, k));
      });
}

template <class T>
__global__ void __launch_bounds__(SimtMainloop::kThreads)
    SimtGemmKernel(GemmProblem p) {
  vendor::GridDependencySync();
  const int64_t down = DivideUp(p.m, kSide);
  const int64_t across = DivideUp(p.n, kSide);
  for (int64_t i = blockIdx.x; i < p.batch * down * across; i += gridDim.x) {
    const int64_t batch = i / across / down;
    const int64_t top = i / across % down * kSide, left = i % across * kSide;
    SimtMainloop::Run<Compute<T>>(
        p.k, LinesOf<T>(p.a, batch, top, p.m),
        LinesOf<T>(p.b.Transposed(), batch, left, p.n),
        [&](int row, int column, Compute<T> sum) {
          ApplyEpilogue<T>(p, batch, top + row, left + column, sum);
        });
  }
}

}  // namespace

Status RunSimtGemm(const GemmProblem& given) {
  const GemmProblem p = given.WithRowMajorOut();
  const int64_t tiles = p.batch * DivideUp(p.m, kSide) * DivideUp(p.n, kSide);
  Status status;
  VisitDataType<kFloats>(p.dtype, [&](auto dtype) {
    status = Launch(p.device, SimtGemmKernel<Element<dtype()>>, GridFor(tiles),
                    SimtMainloop::kThreads, p);
  });
  return status;
}

}  // namespace infini::ops::gpu
