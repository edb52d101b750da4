// Direct convolution, depthwise and SIMT. It needs no workspace.

#include <cstdint>

#include "ops/kernels/convolution/gpu/kernels.h"
#include "ops/kernels/gemm/gpu/simt_mainloop.cuh"
#include "platforms/gpu/element.cuh"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = SimtMainloop::kThreads, kSide = SimtMainloop::kSide;

template <class T>
INFINI_OPS_INLINE void Write(const ConvProblem& c, int64_t group,
                             int64_t filter, int64_t offset, Compute<T> sum) {
  if (c.bias.data)
    sum += CastTo<Compute<T>>(
        ReadAt<T>(c.bias.From(group * c.filters + filter).data));
  WriteAt(c.out.Of(group, filter) + offset, CastTo<T>(sum));
}

// A thread has one output. Where each channel has its own filter, there is no
// matrix to multiply by.
template <class T>
__global__ void __launch_bounds__(kThreads) SumWindows(const ConvProblem c) {
  using Sum = Compute<T>;
  const int64_t positions = c.positions(), depth = c.depth();
  vendor::GridDependencySync();
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
       i < c.groups * c.filters * positions;
       i += int64_t{gridDim.x} * kThreads) {
    const int64_t group = i / positions / c.filters,
                  filter = i / positions % c.filters;
    const Place position = Place::At(i % positions, c.outputs);
    const Reach window = c.WindowOf(position);
    const char* const weights = c.weight.Of(group, filter);
    Place tap = {};
    Sum sum = 0;
    for (int k = 0; k < depth; ++k, tap.Advance(c.taps)) {
      sum = MulAdd(CastTo<Sum>(ReadAt<T>(weights + c.weight.OffsetOf(tap))),
                   CastTo<Sum>(c.Read<T>(group, window, c.ShiftOf(tap))), sum);
    }
    Write<T>(c, group, filter, c.out.OffsetOf(position), sum);
  }
}

// A tile's rows are filters, and its columns positions.
template <class T>
__global__ void __launch_bounds__(kThreads)
    MultiplyWindows(const ConvProblem c) {
  __shared__ Reach windows[kSide];
  __shared__ int64_t offsets[kSide];
  const int64_t down = DivideUp(c.filters, kSide),
                across = DivideUp(c.positions(), kSide);
  vendor::GridDependencySync();
  for (int64_t i = blockIdx.x; i < c.groups * down * across; i += gridDim.x) {
    const int64_t group = i / down / across;
    const int64_t top = i % down * kSide, left = i / down % across * kSide;
    if (threadIdx.x < kSide) {
      const Place position = Place::At(left + threadIdx.x, c.outputs);
      windows[threadIdx.x] = c.WindowOf(position);
      offsets[threadIdx.x] = c.out.OffsetOf(position);
    }
    __syncthreads();
    const auto weight = [&](int row, int64_t k) {
      return ReadAt<T>(c.weight.Of(group, top + row) +
                       c.weight.OffsetOf(Place::At(k, c.taps)));
    };
    const auto input = [&](int column, int64_t k) {
      return c.Read<T>(group, windows[column], c.ShiftOf(Place::At(k, c.taps)));
    };
    SimtMainloop::Run<Compute<T>>(
        c.depth(), SimtMainloop::Of(c.filters - top, true, weight),
        SimtMainloop::Of(c.positions() - left, false, input),
        [&](int row, int column, Compute<T> sum) {
          Write<T>(c, group, top + row, offsets[column], sum);
        });
    __syncthreads();
  }
}

}  // namespace

bool SupportsDepthwise(const ConvProblem& c) {
  return c.filters <= 4 && c.depth() <= 256;
}

Status RunDepthwise(const ConvProblem& c) {
  const int64_t blocks =
      DivideUp(c.groups * c.filters * c.positions(), kThreads);
  Status status;
  VisitDataType<kFloats>(c.dtype, [&](auto dtype) {
    status = Launch(c.device.index(), SumWindows<Element<dtype()>>,
                    GridFor(blocks), kThreads, c);
  });
  return status;
}

Status RunDirectConv(const ConvProblem& c) {
  const int64_t tiles =
      c.groups * DivideUp(c.filters, kSide) * DivideUp(c.positions(), kSide);
  Status status;
  VisitDataType<kFloats>(c.dtype, [&](auto dtype) {
    status = Launch(c.device.index(), MultiplyWindows<Element<dtype()>>,
                    GridFor(tiles), kThreads, c);
  });
  return status;
}

}  // namespace infini::ops::gpu
