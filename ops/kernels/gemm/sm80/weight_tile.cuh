// What the GEMMs of a few rows share. A block takes a few columns of the
// weights, and loads them straight into registers.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SM80_WEIGHT_TILE_CUH_
#define INFINI_OPS_OPS_KERNELS_GEMM_SM80_WEIGHT_TILE_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/activation/functors.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/gpu/epilogue.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {

// One GEMM, with both operands in whole aligned packs along K.
inline bool SuitsWeightTiles(const GemmProblem& p) {
  const int64_t element = SizeOf(p.dtype);
  const int64_t offsets = reinterpret_cast<intptr_t>(p.a.data) |
                          reinterpret_cast<intptr_t>(p.b.data) | p.k * element |
                          (p.m > 1 ? p.a.row_stride : 0) |
                          (p.n > 1 ? p.b.column_stride : 0);
  return p.batch == 1 && p.a.column_stride == element &&
         p.b.row_stride == element && offsets % kPackBytes == 0 &&
         std::max(p.n, p.k) < 1 << 28;
}

// The `kColumns` columns of `b` that a block multiplies with its rows of `a`.
// Places along K are in bytes, and what lies past its end reads as 0.
template <class T, int kColumns>
class WeightTile {
 public:
  INFINI_OPS_INLINE WeightTile(const GemmProblem& gemm, int first_row)
      : p_(gemm), bytes_(gemm.k * sizeof(T)), first_row_(first_row) {}

  INFINI_OPS_INLINE int bytes() const { return bytes_; }

  // Asks the L2 cache for the first `bytes` of each column.
  INFINI_OPS_INLINE void Prefetch(int bytes) const {
    if (threadIdx.x < kColumns)
      vendor::PrefetchOnce(Column(threadIdx.x), min(bytes, bytes_));
  }

  INFINI_OPS_INLINE uint4 FromColumn(int column, int place) const {
    return vendor::LoadOnce(Column(column) + place, place < bytes_);
  }

  INFINI_OPS_INLINE uint4 FromRow(int row, int place) const {
    row += first_row_;
    return place < bytes_ && row < p_.m
               ? *reinterpret_cast<const uint4*>(p_.a.At(0, row, 0) + place)
               : uint4{};
  }

  // Adds up the warps' sums in their order, and writes a result for each
  // thread, of the rows from `top` on.
  template <int kWarps, int kRows, int kPadded>
  INFINI_OPS_INLINE void Epilogue(const float (&sums)[kWarps][kRows][kPadded],
                                  int top = 0) const {
    __syncthreads();
    const int line = top + threadIdx.x / kColumns, own = threadIdx.x % kColumns;
    const int row = first_row_ + line, left = blockIdx.x * kColumns;
    if (line >= kRows || row >= p_.m || left + own >= p_.n) return;
    const auto result = [&](int column) {
      float total = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp)
        total += sums[warp][line][column];
      return ResultOf<T>(p_, 0, row, SourceOf(left + column), total);
    };
    if (!p_.gate.defined()) {
      WriteResult<T>(p_, p_.out.At(0, row, left + own), result(own));
    } else if (own % 2 == 0) {
      WriteResult<T>(p_, p_.out.At(0, row, (left + own) / 2),
                     ApplyGate(p_.gate, result(own), result(own + 1)));
    }
  }

 private:
  INFINI_OPS_INLINE unsigned SourceOf(unsigned column) const {
    return p_.gate.SourceOf(column, static_cast<unsigned>(p_.n));
  }

  // Those past the last repeat it.
  INFINI_OPS_INLINE const char* Column(int column) const {
    const unsigned last = p_.n - 1;
    return p_.b.At(0, 0, SourceOf(min(blockIdx.x * kColumns + column, last)));
  }

  const GemmProblem& p_;
  int bytes_, first_row_;
};

template <class T, class Method>
__global__ void __launch_bounds__(Method::kThreads, Method::kSmBlocks)
    GemvKernel(const __grid_constant__ GemmProblem gemm,
               unsigned early_blocks) {
  if (blockIdx.x < early_blocks)
    WeightTile<T, Method::kColumns>(gemm, 0).Prefetch(Method::kPrefetchBytes);
  vendor::GridDependencySync();
  Method::template Run<T>(gemm);
}

template <class Method, DataTypeSet::Mask kDtypes>
Status MultiplyBy(const GemmProblem& gemm, int threads = Method::kThreads) {
  // So that a missing library shows at once, and not at a larger batch.
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
  const dim3 grid(DivideUp(gemm.n, Method::kColumns), 1,
                  DivideUp(gemm.m, Method::kRows));
  // The first blocks prefetch while the kernel before them ends. More than this
  // would hold that one up.
  constexpr int kSmPrefetchBytes = 32 << 10;
  const unsigned early_blocks = vendor::PropertiesOf(gemm.device).sm_count *
                                kSmPrefetchBytes /
                                (Method::kColumns * Method::kPrefetchBytes);
  Status status;
  VisitDataType<kDtypes>(gemm.dtype, [&](auto dtype) {
    status = Launch(gemm.device, GemvKernel<Element<dtype()>, Method>, grid,
                    threads, gemm, early_blocks);
  });
  return status;
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SM80_WEIGHT_TILE_CUH_
