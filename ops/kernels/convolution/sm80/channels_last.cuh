#ifndef INFINI_OPS_OPS_KERNELS_CONVOLUTION_SM80_CHANNELS_LAST_CUH_
#define INFINI_OPS_OPS_KERNELS_CONVOLUTION_SM80_CHANNELS_LAST_CUH_

#include <cstdint>
#include <utility>

#include "ops/kernels/convolution/problem.h"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {

// Copies the input and the weights of a ConvProblem in a half type, unless
// their channels already lie in aligned packs, and a filter's taps in one run.
class ChannelsLast {
 public:
  static constexpr int kElement = 2;  // Bytes.

  // Either tensor, with its images or filters as the outer dimension, and its
  // channels as the lines.
  struct Factor {
    constexpr int64_t places() const {
      return items * sizes[0] * sizes[1] * sizes[2];
    }
    constexpr int64_t bytes() const {
      return groups * places() * channels * kElement;
    }

    Volumes Dense(char* data) const {
      Volumes dense{data, bytes() / groups, kElement, channels * kElement, {}};
      for (int axis = kAxes - 1; axis >= 0; dense.outer_stride *= sizes[axis--])
        dense.strides[axis] = dense.outer_stride;
      return dense;
    }

    bool IsUsable(bool needs_one_run) const {
      const Volumes dense = Dense(nullptr);
      int64_t offsets = reinterpret_cast<intptr_t>(volumes.data) |
                        volumes.group_stride | volumes.outer_stride;
      for (int axis = 0; axis < kAxes; ++axis) {
        if (sizes[axis] == 1) continue;
        if (needs_one_run && volumes.strides[axis] != dense.strides[axis])
          return false;
        offsets |= volumes.strides[axis];
      }
      return volumes.line_stride == kElement && offsets % kPackBytes == 0;
    }

    Volumes volumes;
    int64_t groups, items, channels;
    int sizes[kAxes];
  };

  explicit ChannelsLast(const ConvProblem& c)
      : input_{c.input,
               c.groups,
               c.images,
               c.channels,
               {c.inputs[0], c.inputs[1], c.inputs[2]}},
        weight_{Swapped(c.weight),
                c.groups,
                c.filters,
                c.channels,
                {c.taps[0], c.taps[1], c.taps[2]}},
        input_bytes_(input_.IsUsable(false) ? 0 : input_.bytes()),
        weight_bytes_(weight_.IsUsable(true) ? 0 : weight_.bytes()) {}

  bool copies_input() const { return input_bytes_ > 0; }
  int64_t bytes() const { return input_bytes_ + weight_bytes_; }

  // Fills `room`, which has `bytes()`, and has `c` read from there.
  Status CopyTo(char* room, ConvProblem& c) const;

 private:
  static Volumes Swapped(Volumes volumes) {
    std::swap(volumes.line_stride, volumes.outer_stride);
    return volumes;
  }

  Factor input_, weight_;
  int64_t input_bytes_, weight_bytes_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_CONVOLUTION_SM80_CHANNELS_LAST_CUH_
