// A convolution as an implicit GEMM on the multistage mainloop, whose operand A
// is the windows. K runs through the channels of one tap after another, so the
// input and the weights must have their channels last.

#include <cstdint>

#include "ops/kernels/convolution/sm80/channels_last.cuh"
#include "ops/kernels/convolution/sm80/kernels.h"
#include "ops/kernels/gemm/sm80/multistage_mainloop.cuh"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

using multistage::kColumns;
using multistage::kThreads;

constexpr int kElement = ChannelsLast::kElement;

template <class SmemTile>
class Windows {
 public:
  // A position past the last repeats that one.
  INFINI_OPS_INLINE Windows(const ConvProblem& c, int64_t group, int64_t left)
      : c_(c), input_(c.input.Of(group)) {
#pragma unroll
    for (int i = 0; i < SmemTile::kEach; ++i) {
      const int64_t position = min(left + SmemTile::Line(i), c.positions() - 1);
      windows_[i] = c.WindowOf(Place::At(position, c.outputs));
    }
  }

  INFINI_OPS_INLINE void Skip(int steps) { place_ += steps * SmemTile::kStep; }

  INFINI_OPS_INLINE void CopyNext(uint32_t smem) {
    const int bytes = c_.channels * kElement;
    for (; place_ >= bytes; place_ -= bytes) tap_.Advance(c_.taps);
    const Reach shift = c_.ShiftOf({0, {tap_.at[0], tap_.at[1], tap_.at[2]}});
    const char* const first = input_ + shift.offset + place_;
#pragma unroll
    for (int i = 0; i < SmemTile::kEach; ++i) {
      SmemTile::Copy(smem, i, first + windows_[i].offset,
                     tap_.outer == 0 && c_.IsInside(windows_[i], shift));
    }
    place_ += SmemTile::kStep;
  }

 private:
  const ConvProblem& c_;
  const char* input_;
  Reach windows_[SmemTile::kEach];
  Place tap_ = {};                 // Its `outer` is positive past the window.
  int place_ = SmemTile::Place();  // Among that tap's channels, in bytes.
};

template <class T, int kRows>
struct Shared {
  typename multistage::Mainloop<kRows, multistage::Plain<T>>::Shared mainloop;
  int64_t offsets[kColumns];  // Of each position in the output.
  float biases[kRows];
};

// The rows from `first` to `end` of a tile.
template <class T, int kRows>
struct Results {
  INFINI_OPS_INLINE T At(int row, int column) const {
    return CastTo<T>(shared.mainloop.accumulators[row][column] +
                     shared.biases[row]);
  }

  INFINI_OPS_INLINE void WriteAlongFilters() const {
    const int column = threadIdx.x % kColumns;
    if (column >= positions) return;
    const View1D line{out + shared.offsets[column], kElement};
    for (int row = first + threadIdx.x / kColumns * kPackSize<T>; row < end;
         row += kThreads / kColumns * kPackSize<T>) {
      StoreFirst(Pack<T>::From([&](int k) { return At(row + k, column); }),
                 line.From(row), end - row);
    }
  }

  INFINI_OPS_INLINE void WriteAlongPositions() const {
    constexpr int kSize = 4, kAcross = kColumns / kSize;
    const int column = threadIdx.x % kAcross * kSize;
    int64_t offsets[kSize];
    bool is_run = column + kSize <= positions;
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      offsets[k] = shared.offsets[column + k];
      is_run &= offsets[k] == offsets[0] + k * kElement;
    }
    for (int row = first + threadIdx.x / kAcross; row < end;
         row += kThreads / kAcross) {
      char* const line = out + row * row_stride;
      const auto pack =
          Pack<T, kSize>::From([&](int k) { return At(row, column + k); });
      if (is_run) {
        StoreFirst(pack, {line + offsets[0], kElement});
        continue;
      }
#pragma unroll
      for (int k = 0; k < kSize; ++k) {
        if (column + k < positions) WriteAt(line + offsets[k], pack[k]);
      }
    }
  }

  const Shared<T, kRows>& shared;
  char* out;
  int64_t row_stride;
  int first, end, positions;
};

template <class T, int kRows>
INFINI_OPS_INLINE void ConvTile(const ConvProblem& c, int64_t group,
                                int64_t top, int64_t left) {
  using Mainloop = multistage::Mainloop<kRows, multistage::Plain<T>>;
  auto& shared = vendor::DynamicShared<Shared<T, kRows>>();
  const int filters = min(c.filters - top, int64_t{kRows});
  const int positions = min(c.positions() - left, int64_t{kColumns});
  if (const int i = threadIdx.x; i < positions) {
    shared.offsets[i] = c.out.OffsetOf(Place::At(left + i, c.outputs));
  } else if (const int row = i - kColumns; 0 <= row && row < filters) {
    const View1D bias = c.bias.From(group * c.filters + top + row);
    shared.biases[row] =
        c.bias.data ? CastTo<float>(ReadAt<T>(bias.data)) : -0.0f;
  }
  const int bytes = c.depth() * kElement;
  const multistage::LineLoader<typename Mainloop::TileB> weights(
      bytes, [&](int line) {
        return line < filters ? c.weight.Of(group, top + line) : nullptr;
      });
  Mainloop::Run(shared.mainloop, bytes,
                Windows<typename Mainloop::TileA>(c, group, left), weights, {});
  const int first = Mainloop::FirstRow();
  const Results<T, kRows> results{shared,
                                  c.out.Of(group, top),
                                  c.out.line_stride,
                                  first,
                                  min(first + Mainloop::OwnRows(), filters),
                                  positions};
  if (c.out.line_stride == kElement) {
    results.WriteAlongFilters();
  } else {
    results.WriteAlongPositions();
  }
}

template <class T, int kRows>
__global__ void __launch_bounds__(kThreads, 2)
    ImplicitGemmKernel(const __grid_constant__ ConvProblem c) {
  if constexpr (vendor::kHasMma) {
    const int64_t down = DivideUp(c.filters, kRows),
                  across = DivideUp(c.positions(), kColumns);
    vendor::GridDependencySync();
    for (int64_t i = blockIdx.x; i < c.groups * down * across; i += gridDim.x) {
      ConvTile<T, kRows>(c, i / down / across, i % down * kRows,
                         i / down % across * kColumns);
      __syncthreads();
    }
  }
}

template <class T, int kRows>
Status LaunchImplicitGemm(const ConvProblem& c) {
  const int64_t tiles =
      c.groups * DivideUp(c.filters, kRows) * DivideUp(c.positions(), kColumns);
  return multistage::Mainloop<kRows, multistage::Plain<T>>::Launch(
      c.device.index(), ImplicitGemmKernel<T, kRows>, tiles,
      c.depth() * kElement, sizeof(Shared<T, kRows>), c);
}

bool Fits(const ConvProblem& c) {
  return kHalves.contains(c.dtype) && c.channels * kElement % kPackBytes == 0 &&
         0 < c.depth() && c.depth() < 1 << 27 && c.inputs[0] > 0 &&
         c.inputs[1] > 0 && c.inputs[2] > 0 &&
         vendor::PropertiesOf(c.device.index()).has_mma;
}

}  // namespace

bool SupportsImplicitGemm(const ConvProblem& c) {
  // Beside so much arithmetic im2col costs little, and BLAS is faster.
  const bool is_large = c.filters >= 512 && c.depth() >= 2048;
  return Fits(c) && !(is_large && ChannelsLast(c).copies_input());
}

size_t ImplicitGemmWorkspace(const ConvProblem& c) {
  return Workspace::SizeFor(ChannelsLast(c).bytes());
}

Status RunImplicitGemm(const ConvProblem& given) {
  const ChannelsLast layout(given);
  const Workspace workspace(given.device.index(), layout.bytes());
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  ConvProblem c = given;
  INFINI_OPS_RETURN_IF_ERROR(layout.CopyTo(workspace.data(), c));
  Status status;
  VisitDataType<kHalves>(c.dtype, [&](auto dtype) {
    using T = Element<decltype(dtype)::value>;
    status = c.filters <= 64 ? LaunchImplicitGemm<T, 64>(c)
                             : LaunchImplicitGemm<T, 128>(c);
  });
  return status;
}

}  // namespace infini::ops::gpu
