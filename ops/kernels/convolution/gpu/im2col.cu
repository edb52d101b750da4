#include <cstdint>
#include <cstdlib>

#include "ops/kernels/convolution/gpu/kernels.h"
#include "ops/kernels/convolution/im2col.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

constexpr DataTypeSet kSizes = kBits.Without({DataType::kUInt8});
constexpr int kThreads = 256;
constexpr int kTapsEach = 18;  // They share the search for a thread's windows.
constexpr int kSide = 64;      // Of the squares that results are placed in.

// A thread writes a pack of positions, for several taps.
template <class T>
__global__ void __launch_bounds__(kThreads)
    Im2colKernel(const ConvProblem c, const Im2colChunk chunk) {
  constexpr int kSize = kPackSize<T>;
  const int64_t packs = chunk.rows / kSize,
                parts = DivideUp(c.depth(), kTapsEach);
  vendor::GridDependencySync();
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
       i < chunk.groups * parts * packs; i += int64_t{gridDim.x} * kThreads) {
    const int64_t row = i % packs * kSize, group = i / packs / parts;
    const int64_t first = i / packs % parts * kTapsEach;
    Place position = Place::At(chunk.first + row, c.outputs);
    Reach windows[kSize];
#pragma unroll
    for (int k = 0; k < kSize; ++k, position.Advance(c.outputs)) {
      windows[k] = c.WindowOf(position);
      if (row + k >= chunk.count)
        windows[k].at[0] = -(3 << 29);  // Far outside.
    }
    Place tap = Place::At(first, c.taps);
    for (int64_t j = first; j < first + kTapsEach && j < c.depth();
         ++j, tap.Advance(c.taps)) {
      const Reach shift = c.ShiftOf(tap);
      Pack<T>::From([&](int k) {
        return c.Read<T>(chunk.first_group + group, windows[k], shift);
      }).Store(chunk.windows.At(group, row, j));
    }
  }
}

// A square passes through shared memory, so that it is read along its filters
// and written the way that the output lies.
template <class T>
__global__ void __launch_bounds__(kThreads)
    PlaceSquares(const ConvProblem c, const Im2colChunk chunk,
                 const bool is_channels_last) {
  __shared__ T square[kSide][kSide + 2];
  __shared__ int64_t offsets[kSide];
  const int64_t down = DivideUp(chunk.count, kSide),
                across = DivideUp(c.filters, kSide);
  vendor::GridDependencySync();
  for (int64_t i = blockIdx.x; i < chunk.groups * down * across;
       i += gridDim.x) {
    const int64_t group = i / across / down;
    const int64_t top = i / across % down * kSide, left = i % across * kSide;
    const auto for_each = [&](bool along_filters, auto visit) {
#pragma unroll
      for (int pass = 0; pass < kSide * kSide / kThreads; ++pass) {
        const int fast = threadIdx.x % kSide;
        const int slow = pass * (kThreads / kSide) + threadIdx.x / kSide;
        const int row = along_filters ? slow : fast,
                  filter = along_filters ? fast : slow;
        if (top + row < chunk.count && left + filter < c.filters)
          visit(row, filter);
      }
      __syncthreads();
    };
    if (threadIdx.x < kSide) {
      offsets[threadIdx.x] =
          c.out.OffsetOf(Place::At(chunk.first + top + threadIdx.x, c.outputs));
    }
    for_each(true, [&](int row, int filter) {
      square[row][filter] =
          ReadAt<T>(chunk.results.At(group, top + row, left + filter));
    });
    for_each(is_channels_last, [&](int row, int filter) {
      WriteAt(c.out.Of(chunk.first_group + group, left + filter) + offsets[row],
              square[row][filter]);
    });
  }
}

Status Im2col(const ConvProblem& c, const Im2colChunk& chunk) {
  const int64_t threads = chunk.groups * DivideUp(c.depth(), kTapsEach) *
                          (chunk.rows * SizeOf(c.dtype) / kPackBytes);
  Status status;
  VisitDataType<kSizes>(BitsOf(c.dtype), [&](auto dtype) {
    status = Launch(c.device.index(), Im2colKernel<Element<dtype()>>,
                    GridFor(DivideUp(threads, kThreads)), kThreads, c, chunk);
  });
  return status;
}

Status PlaceResults(const ConvProblem& c, const Im2colChunk& chunk) {
  const int64_t squares =
      chunk.groups * DivideUp(chunk.count, kSide) * DivideUp(c.filters, kSide);
  const bool is_channels_last = std::abs(c.out.line_stride) == SizeOf(c.dtype);
  Status status;
  VisitDataType<kSizes>(BitsOf(c.dtype), [&](auto dtype) {
    status = Launch(c.device.index(), PlaceSquares<Element<dtype()>>,
                    GridFor(squares), kThreads, c, chunk, is_channels_last);
  });
  return status;
}

// With row-major results, the library adds the bias.
constexpr Im2colGemm::Backend kBackend = {/*chunk_bytes=*/40 << 20,
                                          /*row_unit=*/8,
                                          /*has_row_major_results=*/true,
                                          RunCopies,
                                          Im2col,
                                          GemmKernels,
                                          PlaceResults};

}  // namespace

size_t Im2colWorkspace(const ConvProblem& c) {
  return Workspace::SizeFor(Im2colGemm(c, kBackend).bytes(),
                            BlasWorkspaceSize());
}

Status RunIm2col(const ConvProblem& c) {
  const Im2colGemm gemm(c, kBackend);
  const Workspace workspace(c.device.index(), gemm.bytes(),
                            BlasWorkspaceSize());
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  return gemm.Run(workspace.data());
}

}  // namespace infini::ops::gpu
