// The SIMT mainloop: a block's tile of a GEMM, with no tensor cores. Functions
// read the operands, so those may have any layout and encoding.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_GPU_SIMT_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GEMM_GPU_SIMT_MAINLOOP_CUH_

#include <cstdint>
#include <cstdlib>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/portable/arrays.h"

namespace infini::ops::gpu {

// Each thread has a square of the tile, whose elements are kThreadsAcross
// apart.
class SimtMainloop {
  static constexpr int kThreadsAcross = 16;
  static constexpr int kEach = 4;

 public:
  static constexpr int kThreads = kThreadsAcross * kThreadsAcross;
  static constexpr int kSide = kThreadsAcross * kEach;

  // The tile's rows, or its columns. `read(line, k)` gives an element of one.
  template <class Read>
  struct Operand {
    int64_t lines;        // May be more than kSide.
    bool is_along_lines;  // Whether neighbours in memory are in one line.
    Read read;
  };

  template <class Read>
  static INFINI_OPS_INLINE Operand<Read> Of(int64_t lines, bool is_along_lines,
                                            Read read) {
    return {lines, is_along_lines, read};
  }

  // For the rows of `matrix`, or for lines that lie as those do.
  template <class Read>
  static INFINI_OPS_INLINE Operand<Read> Of(int64_t lines, const View2D& matrix,
                                            Read read) {
    return {lines, std::abs(matrix.first.stride) <= std::abs(matrix.stride),
            read};
  }

  // Calls `write(row, column, sum)` for each row and column that there is.
  template <class Sum, class Rows, class Columns, class Write>
  static INFINI_OPS_INLINE void Run(int64_t depth, const Rows& rows,
                                    const Columns& columns, Write write) {
    __shared__ Slice<Sum> a, b;
    const int x = threadIdx.x % kThreadsAcross,
              y = threadIdx.x / kThreadsAcross;
    Sum sums[kEach][kEach] = {}, totals[kEach][kEach] = {};
    for (int64_t start = 0; start < depth; start += kStep) {
      ReadSlice<Sum>(rows, start, depth, a);
      ReadSlice<Sum>(columns, start, depth, b);
      __syncthreads();
#pragma unroll
      for (int k = 0; k < kStep; ++k) {
#pragma unroll
        for (int n = 0; n < kEach * kEach; ++n) {
          const int i = n / kEach, j = n % kEach;
          sums[i][j] = MulAdd(a[k][y + i * kThreadsAcross],
                              b[k][x + j * kThreadsAcross], sums[i][j]);
        }
      }
      __syncthreads();
      if ((start + kStep) % kChunk != 0) continue;
#pragma unroll
      for (int n = 0; n < kEach * kEach; ++n) {
        totals[n / kEach][n % kEach] += sums[n / kEach][n % kEach];
        sums[n / kEach][n % kEach] = 0;
      }
    }
#pragma unroll
    for (int n = 0; n < kEach * kEach; ++n) {
      const int i = n / kEach, j = n % kEach;
      const int row = y + i * kThreadsAcross, column = x + j * kThreadsAcross;
      if (row < rows.lines && column < columns.lines)
        write(row, column, totals[i][j] + sums[i][j]);
    }
  }

 private:
  static constexpr int kStep = 16;  // Along K.
  // Summed apart, since one long chain would round the later terms away.
  static constexpr int kChunk = 64;

  // The padding keeps a line's elements in different banks.
  template <class Sum>
  using Slice = Sum[kStep][kSide + 1];

  // Neighbouring threads go the way that the memory does.
  template <class Sum, class Lines>
  static INFINI_OPS_INLINE void ReadSlice(const Lines& operand, int64_t start,
                                          int64_t depth, Slice<Sum>& to) {
#pragma unroll
    for (int pass = 0; pass < kSide * kStep / kThreads; ++pass) {
      const int i = pass * kThreads + threadIdx.x;
      const int line = operand.is_along_lines ? i / kStep : i % kSide;
      const int k = operand.is_along_lines ? i % kStep : i / kSide;
      to[k][line] = line < operand.lines && start + k < depth
                        ? CastTo<Sum>(operand.read(line, start + k))
                        : 0;
    }
  }
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_GPU_SIMT_MAINLOOP_CUH_
