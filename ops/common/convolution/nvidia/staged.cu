// A Correlation as a staged product, whose wide factor is the windows, read
// where they lie. Its depth goes through the channels of one place after
// another, so the input and the weights must have their channels last.

#include <cstdint>
#include <cstdlib>

#include "ops/common/convolution/correlation.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/workspace.cuh"
#include "platforms/nvidia/staged_product.cuh"
#include "platforms/portable/copy.h"

namespace infini::ops::gpu {
namespace {

using staged::kColumns;
using staged::kThreads;

constexpr int kElement = 2;  // Bytes.

template <class Slab>
class Windows {
 public:
  // A position past the last repeats that one.
  INFINI_OPS_INLINE Windows(const Correlation& c, int64_t group, int64_t left)
      : c_(c), input_(c.input.Of(group)) {
#pragma unroll
    for (int i = 0; i < Slab::kEach; ++i) {
      const int64_t position = min(left + Slab::Line(i), c.positions() - 1);
      windows_[i] = c.WindowOf(Place::At(position, c.outputs));
    }
  }

  INFINI_OPS_INLINE void CopyNext(uint32_t slab) {
    const int bytes = c_.channels * kElement;
    for (; place_ >= bytes; place_ -= bytes) tap_.Advance(c_.taps);
    const Reach shift = c_.ShiftOf({0, {tap_.at[0], tap_.at[1], tap_.at[2]}});
    const char* const first = input_ + shift.offset + place_;
#pragma unroll
    for (int i = 0; i < Slab::kEach; ++i) {
      Slab::Copy(slab, i, first + windows_[i].offset,
                 tap_.outer == 0 && c_.IsInside(windows_[i], shift));
    }
    place_ += Slab::kStep;
  }

 private:
  const Correlation& c_;
  const char* input_;
  Reach windows_[Slab::kEach];
  Place tap_ = {};             // Its `outer` is positive past the window.
  int place_ = Slab::Place();  // Among that tap's channels, in bytes.
};

template <class T, int kRows>
struct Shared {
  typename staged::Product<kRows, staged::Plain<T>>::Shared product;
  int64_t offsets[kColumns];  // Of each position in the output.
  float biases[kRows];
};

template <class T, int kRows>
INFINI_OPS_INLINE void CorrelateTile(const Correlation& c, int64_t group,
                                     int64_t top, int64_t left) {
  using Product = staged::Product<kRows, staged::Plain<T>>;
  auto& shared = vendor::DynamicShared<Shared<T, kRows>>();
  const int filters = min(c.filters - top, int64_t{kRows});
  const int positions = min(c.positions() - left, int64_t{kColumns});
  if (const int i = threadIdx.x; i < positions) {
    shared.offsets[i] = c.out.OffsetOf(Place::At(left + i, c.outputs));
  } else if (const int row = i - kColumns; 0 <= row && row < filters) {
    const Strip bias = c.bias.From(group * c.filters + top + row);
    shared.biases[row] =
        c.bias.data ? CastTo<float>(ReadAt<T>(bias.data)) : -0.0f;
  }
  const int bytes = c.depth() * kElement;
  const staged::Lines<typename Product::Tall> weights(bytes, [&](int line) {
    return line < filters ? c.weight.Of(group, top + line) : nullptr;
  });
  Product::Run(shared.product, bytes,
               Windows<typename Product::Wide>(c, group, left), weights, {});

  // Neighbouring threads write the way that the output lies.
  const auto write = [&](int row, int column) {
    if (row >= filters || column >= positions) return;
    WriteAt(c.out.Of(group, top + row) + shared.offsets[column],
            CastTo<T>(shared.product.sums[row][column] + shared.biases[row]));
  };
  if (std::abs(c.out.line_stride) == kElement) {
#pragma unroll 8
    for (int j = threadIdx.x / kRows; j < kColumns; j += kThreads / kRows)
      write(threadIdx.x % kRows, j);
  } else {
#pragma unroll 8
    for (int i = threadIdx.x / kColumns; i < kRows; i += kThreads / kColumns)
      write(i, threadIdx.x % kColumns);
  }
}

template <class T, int kRows>
__global__ void __launch_bounds__(kThreads, 2)
    StagedKernel(const __grid_constant__ Correlation c) {
  if constexpr (vendor::kHasMma) {
    const int64_t down = DivideUp(c.filters, kRows),
                  across = DivideUp(c.positions(), kColumns);
    vendor::AwaitEarlierKernels();
    for (int64_t i = blockIdx.x; i < c.groups * down * across; i += gridDim.x) {
      CorrelateTile<T, kRows>(c, i / down / across, i % down * kRows,
                              i / down % across * kColumns);
      __syncthreads();
    }
  }
}

template <class T, int kRows>
Status CorrelateBy(const Correlation& c) {
  const int64_t tiles =
      c.groups * DivideUp(c.filters, kRows) * DivideUp(c.positions(), kColumns);
  return LaunchWithShared(c.device.index(), StagedKernel<T, kRows>,
                          GridFor(tiles), kThreads, sizeof(Shared<T, kRows>),
                          c);
}

// The input or the weights, with a dense copy that has the channels last.
class Factor {
 public:
  // `item_stride` and `channel_stride` are members of `volumes`. An item is an
  // image or a filter.
  Factor(const Correlation& c, Volumes& volumes, int64_t items,
         int64_t& item_stride, const int (&sizes)[kAxes],
         int64_t& channel_stride)
      : c_(c),
        data_(volumes.data),
        shape_{c.groups, items, sizes[0], sizes[1], sizes[2], c.channels},
        strides_{&volumes.group_stride, &item_stride,        &volumes.strides[0],
                 &volumes.strides[1],   &volumes.strides[2], &channel_stride} {}

  // The bytes of the copy. There is none if the channels lie in aligned packs,
  // and the last `dense_dims` are dense.
  int64_t CopyBytes(int dense_dims) const {
    const Tensor copy = Dense();
    int64_t offsets = reinterpret_cast<intptr_t>(data_);
    for (int dim = 0; dim < kRank; ++dim) {
      if (shape_[dim] == 1) continue;
      if (dim < kRank - dense_dims) {
        offsets |= *strides_[dim];
      } else if (*strides_[dim] != copy.stride(dim) * kElement) {
        offsets |= 1;
      }
    }
    return offsets % kPackBytes == 0 ? 0 : copy.numel() * kElement;
  }

  // The volumes then describe the copy.
  Status MoveTo(char* room) {
    const Tensor copy = Dense();
    Tensor::Strides strides;
    for (int dim = 0; dim < kRank; ++dim) {
      strides.push_back(
          std::exchange(*strides_[dim], copy.stride(dim) * kElement) /
          kElement);
    }
    const CopyPlan plan(copy, {nullptr, shape_, c_.dtype, c_.device, strides});
    const CopyJob job{&plan, room, std::exchange(data_, room)};
    return RunCopies({&job, 1});
  }

 private:
  static constexpr int kRank = kAxes + 3;

  Tensor Dense() const { return {nullptr, shape_, c_.dtype, c_.device}; }

  const Correlation& c_;
  char*& data_;
  Tensor::Shape shape_;
  int64_t* strides_[kRank];
};

bool Fits(const Correlation& c) {
  if (getenv("X_UNFOLD")) return false;
  return kHalves.contains(c.dtype) && c.channels % (kPackBytes / kElement) == 0 &&
         0 < c.depth() && c.depth() < 1 << 27 &&
         c.inputs[0] > 0 && c.inputs[1] > 0 && c.inputs[2] > 0 &&
         vendor::CardAt(c.device.index()).has_mma;
}

}  // namespace

StatusOr<bool> CorrelateOnTensorCores(Correlation c) {
  if (!Fits(c)) return false;
  Factor input(c, c.input, c.images, c.input.outer_stride, c.inputs,
               c.input.line_stride);
  Factor weight(c, c.weight, c.filters, c.weight.line_stride, c.taps,
                c.weight.outer_stride);
  const int64_t input_bytes = input.CopyBytes(1);
  const int64_t weight_bytes = weight.CopyBytes(kAxes + 1);
  char* const room = AlignedWorkspace(input_bytes + weight_bytes, 256);
  if (!room && input_bytes + weight_bytes > 0) return false;
  if (weight_bytes > 0)
    INFINI_OPS_RETURN_IF_ERROR(weight.MoveTo(room + input_bytes));
  if (input_bytes > 0) INFINI_OPS_RETURN_IF_ERROR(input.MoveTo(room));
  Status status;
  VisitDataType<kHalves>(c.dtype, [&](auto dtype) {
    using T = Element<decltype(dtype)::value>;
    status = c.filters <= 64 ? CorrelateBy<T, 64>(c) : CorrelateBy<T, 128>(c);
  });
  INFINI_OPS_RETURN_IF_ERROR(status);
  return true;
}

}  // namespace infini::ops::gpu
