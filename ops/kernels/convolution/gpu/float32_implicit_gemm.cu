// A float32 convolution as an implicit GEMM. With few weights, im2col and
// placing the results would take much of the time.

#include <cstdint>

#include "ops/kernels/convolution/gpu/kernels.h"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {
namespace {

// A tile. Each thread reads one of its windows, and has a square of its sums.
constexpr int kFilters = 64, kPositions = 128, kThreads = kPositions;
constexpr int kSide = 8, kAcross = kPositions / kSide;
constexpr int kStep = 8;  // Along K.
constexpr int kMostDepth = 1152;

using Four = Pack<float, 4>;

// A set with a bit for each place of the window along each axis.
using Places = uint32_t;
constexpr int kMostPlaces = 31;
constexpr Places kPastTheDepth = 1u << kMostPlaces;

struct alignas(kPackBytes) Tap {
  int64_t offset;  // In the input, from the window's start.
  Places places;
};

struct alignas(kPackBytes) Stage {
  float weights[kStep][kFilters + 4];  // 4 spreads the banks.
  float inputs[kStep][kPositions];
};

struct Shared {
  Tap taps[kMostDepth];
  int64_t weight_offsets[kMostDepth];
  int64_t out_offsets[kPositions];
  Stage stages[2];
};

// A thread's lines of a stage are two runs of 4, half a tile apart.
template <int kLines>
INFINI_OPS_INLINE int LineOf(int thread, int i) {
  return i / 4 * (kLines / 2) + thread * 4 + i % 4;
}

INFINI_OPS_INLINE void ListTaps(const ConvProblem& c, Shared& shared) {
  const int depth = c.depth();
  for (int k = threadIdx.x; k < RoundUp(depth, kStep); k += kThreads) {
    const Place tap = Place::At(k, c.taps);
    const Places places = 1u << tap.at[0] | 1u << (c.taps[0] + tap.at[1]) |
                          1u << (c.taps[0] + c.taps[1] + tap.at[2]);
    shared.taps[k] = {c.ShiftOf(tap).offset,
                      k < depth ? places : kPastTheDepth};
    shared.weight_offsets[k] = c.weight.OffsetOf(tap);
  }
}

// What a thread brings to each stage, by way of its registers.
class Reader {
  static constexpr int kWeights = kFilters * kStep / kThreads;

 public:
  // A filter or a position past the last repeats that one.
  INFINI_OPS_INLINE Reader(const ConvProblem& c, int64_t group, int64_t top,
                           const Place& position) {
    const Reach window = c.WindowOf(position);
    window_ = c.input.Of(group) + window.offset;
    Places place = 1;
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis) {
      Reach shift = {};
      for (int i = 0; i < c.taps[axis]; ++i, place <<= 1) {
        shift.at[axis] = i * c.dilations[axis];
        if (!c.IsInside(window, shift, axis)) outside_ |= place;
      }
    }
#pragma unroll
    for (int i = 0; i < kWeights; ++i)
      filters_[i] =
          c.weight.Of(group, std::min(top + Filter(i), c.filters - 1));
  }

  INFINI_OPS_INLINE void Load(const Shared& shared, int start) {
#pragma unroll
    for (int k = 0; k < kStep; ++k) {
      const Tap tap = shared.taps[start + k];
      inputs_[k] =
          tap.places & outside_ ? 0 : ReadAt<float>(window_ + tap.offset);
    }
    const int k = start + threadIdx.x % kStep;
    const bool exists = shared.taps[k].places != kPastTheDepth;
    const int64_t offset = shared.weight_offsets[k];
#pragma unroll
    for (int i = 0; i < kWeights; ++i)
      weights_[i] = exists ? ReadAt<float>(filters_[i] + offset) : 0;
  }

  // Neighbouring threads get the sums of neighbouring positions.
  INFINI_OPS_INLINE void Store(Stage& stage) const {
    const int line =
        LineOf<kPositions>(threadIdx.x % kAcross, threadIdx.x / kAcross);
#pragma unroll
    for (int k = 0; k < kStep; ++k) stage.inputs[k][line] = inputs_[k];
#pragma unroll
    for (int i = 0; i < kWeights; ++i)
      stage.weights[threadIdx.x % kStep][Filter(i)] = weights_[i];
  }

 private:
  static INFINI_OPS_INLINE int Filter(int i) {
    return (i * kThreads + threadIdx.x) / kStep;
  }

  const char* window_;
  Places outside_ = kPastTheDepth;
  const char* filters_[kWeights];
  float inputs_[kStep], weights_[kWeights];
};

INFINI_OPS_INLINE void Multiply(const Stage& stage,
                                float (&sums)[kSide][kSide]) {
#pragma unroll
  for (int k = 0; k < kStep; ++k) {
    Four weights[2], inputs[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      weights[i] = Four::Load(
          &stage.weights[k][LineOf<kFilters>(threadIdx.x / kAcross, 4 * i)]);
      inputs[i] = Four::Load(
          &stage.inputs[k][LineOf<kPositions>(threadIdx.x % kAcross, 4 * i)]);
    }
#pragma unroll
    for (int n = 0; n < kSide * kSide; ++n) {
      const int i = n / kSide, j = n % kSide;
      sums[i][j] =
          fmaf(weights[i / 4][i % 4], inputs[j / 4][j % 4], sums[i][j]);
    }
  }
}

INFINI_OPS_INLINE void ConvTile(const ConvProblem& c, int64_t group,
                                int64_t top, int64_t left, Shared& shared) {
  const Place position = Place::At(
      std::min<int64_t>(left + threadIdx.x, c.positions() - 1), c.outputs);
  shared.out_offsets[threadIdx.x] = c.out.OffsetOf(position);
  Reader reader(c, group, top, position);
  reader.Load(shared, 0);
  float sums[kSide][kSide] = {};
  const int steps = DivideUp(c.depth(), kStep);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    reader.Store(shared.stages[step % 2]);
    __syncthreads();
    if (step + 1 < steps) reader.Load(shared, (step + 1) * kStep);
    Multiply(shared.stages[step % 2], sums);
  }

  const int positions = std::min<int64_t>(c.positions() - left, +kPositions);
#pragma unroll
  for (int i = 0; i < kSide; ++i) {
    const int64_t filter = top + LineOf<kFilters>(threadIdx.x / kAcross, i);
    if (filter >= c.filters) break;
    const View1D bias = c.bias.From(group * c.filters + filter);
    const float addend = c.bias.data ? ReadAt<float>(bias.data) : -0.0f;
    char* const line = c.out.Of(group, filter);
#pragma unroll
    for (int j = 0; j < kSide; ++j) {
      const int own = j * kAcross + threadIdx.x % kAcross;
      if (own < positions)
        WriteAt(line + shared.out_offsets[own], sums[i][j] + addend);
    }
  }
}

__global__ void __launch_bounds__(kThreads, 3)
    SimtConvKernel(const ConvProblem c) {
  __shared__ Shared shared;
  const int64_t down = DivideUp(c.filters, kFilters),
                across = DivideUp(c.positions(), kPositions);
  ListTaps(c, shared);
  vendor::GridDependencySync();
  for (int64_t i = blockIdx.x; i < c.groups * down * across; i += gridDim.x) {
    __syncthreads();
    ConvTile(c, i / down / across, i % down * kFilters,
             i / down % across * kPositions, shared);
  }
}

int64_t TilesOf(const ConvProblem& c) {
  return c.groups * DivideUp(c.filters, kFilters) *
         DivideUp(c.positions(), kPositions);
}

}  // namespace

bool SupportsFloat32ImplicitGemm(const ConvProblem& c) {
  // Fewer would leave much of a card idle.
  constexpr int64_t kLeastTiles = 256;
  // With more, im2col is a small part, and BLAS is faster.
  constexpr int64_t kMostWeights = 1 << 19;
  return c.dtype == DataType::kFloat32 && !c.allow_tf32 &&
         TilesOf(c) >= kLeastTiles && 0 < c.depth() &&
         c.depth() <= kMostDepth && c.filters * c.depth() <= kMostWeights &&
         c.taps[0] + c.taps[1] + c.taps[2] <= kMostPlaces;
}

Status RunFloat32ImplicitGemm(const ConvProblem& c) {
  return Launch(c.device.index(), SimtConvKernel, GridFor(TilesOf(c)), kThreads,
                c);
}

}  // namespace infini::ops::gpu
