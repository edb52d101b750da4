#include <cstdint>
#include <cstdlib>

#include "ops/kernels/convolution/im2col.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/gpu/workspace.cuh"

namespace infini::ops::gpu {
namespace {

constexpr DataTypeSet kSizes = kBits.Without({DataType::kUInt8});
constexpr int kThreads = 256;
constexpr int kTapsEach = 18;  // They share the search for a thread's windows.
constexpr int kSide = 64;      // Of the squares that results are placed in.

// A thread writes a pack of positions, for several taps.
template <class T>
__global__ void __launch_bounds__(kThreads)
    UnfoldPacks(const Correlation c, const Slab slab) {
  constexpr int kSize = kPackSize<T>;
  const int64_t packs = slab.rows / kSize,
                parts = DivideUp(c.depth(), kTapsEach);
  vendor::AwaitEarlierKernels();
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
       i < slab.groups * parts * packs; i += int64_t{gridDim.x} * kThreads) {
    const int64_t row = i % packs * kSize, group = i / packs / parts;
    const int64_t first = i / packs % parts * kTapsEach;
    Place position = Place::At(slab.first + row, c.outputs);
    Reach windows[kSize];
#pragma unroll
    for (int k = 0; k < kSize; ++k, position.Advance(c.outputs)) {
      windows[k] = c.WindowOf(position);
      if (row + k >= slab.count) windows[k].at[0] = -(3 << 29);  // Far outside.
    }
    Place tap = Place::At(first, c.taps);
    for (int64_t j = first; j < first + kTapsEach && j < c.depth();
         ++j, tap.Advance(c.taps)) {
      const Reach shift = c.ShiftOf(tap);
      Pack<T>::From([&](int k) {
        return c.Read<T>(slab.first_group + group, windows[k], shift);
      }).Store(slab.windows.At(group, row, j));
    }
  }
}

// A square passes through shared memory, so that it is read along its filters
// and written the way that the output lies.
template <class T>
__global__ void __launch_bounds__(kThreads)
    PlaceSquares(const Correlation c, const Slab slab,
                 const bool is_channels_last) {
  __shared__ T square[kSide][kSide + 2];
  __shared__ int64_t offsets[kSide];
  const int64_t down = DivideUp(slab.count, kSide),
                across = DivideUp(c.filters, kSide);
  vendor::AwaitEarlierKernels();
  for (int64_t i = blockIdx.x; i < slab.groups * down * across;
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
        if (top + row < slab.count && left + filter < c.filters)
          visit(row, filter);
      }
      __syncthreads();
    };
    if (threadIdx.x < kSide) {
      offsets[threadIdx.x] =
          c.out.OffsetOf(Place::At(slab.first + top + threadIdx.x, c.outputs));
    }
    for_each(true, [&](int row, int filter) {
      square[row][filter] =
          ReadAt<T>(slab.results.At(group, top + row, left + filter));
    });
    for_each(is_channels_last, [&](int row, int filter) {
      WriteAt(c.out.Of(slab.first_group + group, left + filter) + offsets[row],
              square[row][filter]);
    });
  }
}

Status Unfold(const Correlation& c, const Slab& slab) {
  const int64_t threads = slab.groups * DivideUp(c.depth(), kTapsEach) *
                          (slab.rows * SizeOf(c.dtype) / kPackBytes);
  Status status;
  VisitDataType<kSizes>(BitsOf(c.dtype), [&](auto dtype) {
    status = Launch(c.device.index(), UnfoldPacks<Element<dtype()>>,
                    GridFor(DivideUp(threads, kThreads)), kThreads, c, slab);
  });
  return status;
}

Status PlaceResults(const Correlation& c, const Slab& slab) {
  const int64_t squares =
      slab.groups * DivideUp(slab.count, kSide) * DivideUp(c.filters, kSide);
  const bool is_channels_last = std::abs(c.out.line_stride) == SizeOf(c.dtype);
  Status status;
  VisitDataType<kSizes>(BitsOf(c.dtype), [&](auto dtype) {
    status = Launch(c.device.index(), PlaceSquares<Element<dtype()>>,
                    GridFor(squares), kThreads, c, slab, is_channels_last);
  });
  return status;
}

Status Correlate(const Correlation& c) {
  // With row-major results, the library adds the bias.
  static constexpr Unfolding::Backend kBackend = {
      /*slab_bytes=*/40 << 20,
      /*row_unit=*/8,
      /*has_row_major_results=*/true,
      RunCopies,
      Unfold,
      RunProduct,
      PlaceResults};
  if (!c.avoids_blas && !HasFewFilters(c)) {
#ifdef INFINI_OPS_GPU_IS_NVIDIA
    INFINI_OPS_ASSIGN_OR_RETURN(done, CorrelateOnTensorCores(c));
    if (done) return {};
#endif
    INFINI_OPS_ASSIGN_OR_RETURN(done_in_singles, CorrelateSingles(c));
    if (done_in_singles) return {};
    const Unfolding unfolding(c, kBackend);
    const HeldWorkspace workspace(unfolding.bytes());
    if (workspace.data()) return unfolding.Run(workspace.data());
  }
  return CorrelateInPlace(c);
}

}  // namespace

Status Convolve(const ConvolutionCall& call, const Config& config) {
  return ForEachCorrelation(call, config, Correlate);
}

}  // namespace infini::ops::gpu
