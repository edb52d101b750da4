// The one problem that every convolution is stated as. In each group:
//
//   out[image, filter, position] = bias[filter] + the sum over the taps of
//       weight[filter, tap] * input[image, where the tap is at that position]
//
// A tap is a channel, and a place in the window. What lies outside the input is
// zero. A transposed convolution is one such problem for each position within
// its stride, so it multiplies none of the zeros between its inputs.

#ifndef INFINI_OPS_OPS_KERNELS_CONVOLUTION_PROBLEM_H_
#define INFINI_OPS_OPS_KERNELS_CONVOLUTION_PROBLEM_H_

#include <cstdint>

#include "infini/ops/runtime/config.h"
#include "ops/kernels/convolution/call.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

inline constexpr int kAxes = 3;

// An image and a position in it, or a channel and a place in the window.
struct Place {
  static constexpr Place At(int64_t index, const int (&sizes)[kAxes]) {
    Place place = {index, {}};
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      if (sizes[axis] == 1) continue;
      place.at[axis] = place.outer % sizes[axis];
      place.outer /= sizes[axis];
    }
    return place;
  }

  // Goes no further than the end of the last axis.
  constexpr void Advance(const int (&sizes)[kAxes], int count = 1) {
    at[kAxes - 1] += count;
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      if (at[axis] < sizes[axis]) continue;
      at[axis] = 0;
      axis > 0 ? void(++at[axis - 1]) : void(++outer);
    }
  }

  int64_t outer;
  int at[kAxes];
};

// Strides are in bytes.
struct Volumes {
  constexpr int64_t OffsetOf(const Place& place) const {
    int64_t offset = place.outer * outer_stride;
    for (int axis = 0; axis < kAxes; ++axis)
      offset += place.at[axis] * strides[axis];
    return offset;
  }

  // The volume of one channel or filter.
  constexpr char* Of(int64_t group, int64_t line = 0) const {
    return data + group * group_stride + line * line_stride;
  }

  char* data;
  int64_t group_stride, line_stride, outer_stride, strides[kAxes];
};

// Where a position's window starts in the input, or a tap lies from there.
struct Reach {
  int64_t offset;
  int at[kAxes];
};

struct ConvProblem {
  constexpr int64_t positions() const {
    return images * outputs[0] * outputs[1] * outputs[2];
  }
  constexpr int64_t depth() const {
    return channels * taps[0] * taps[1] * taps[2];
  }

  constexpr Reach WindowOf(Place position) const {
    for (int axis = 0; axis < kAxes; ++axis)
      position.at[axis] = position.at[axis] * steps[axis] + starts[axis];
    return {input.OffsetOf(position),
            {position.at[0], position.at[1], position.at[2]}};
  }

  constexpr Reach ShiftOf(const Place& tap) const {
    Place shift = {};
    for (int axis = 0; axis < kAxes; ++axis)
      shift.at[axis] = tap.at[axis] * dilations[axis];
    return {tap.outer * input.line_stride + input.OffsetOf(shift),
            {shift.at[0], shift.at[1], shift.at[2]}};
  }

  constexpr bool IsInside(const Reach& window, const Reach& shift,
                          int axis) const {
    return static_cast<unsigned>(window.at[axis] + shift.at[axis]) <
           static_cast<unsigned>(inputs[axis]);
  }

  constexpr bool IsInside(const Reach& window, const Reach& shift) const {
    return IsInside(window, shift, 0) && IsInside(window, shift, 1) &&
           IsInside(window, shift, 2);
  }

  template <class T>
  INFINI_OPS_HOST_DEVICE T Read(int64_t group, const Reach& window,
                                const Reach& shift) const {
    return IsInside(window, shift)
               ? ReadAt<T>(input.Of(group) + window.offset + shift.offset)
               : T{};
  }

  DataType dtype;
  Device device;
  int64_t images, groups;
  int64_t channels, filters;  // Of one group.
  int inputs[kAxes], taps[kAxes], outputs[kAxes];
  int starts[kAxes], steps[kAxes], dilations[kAxes];
  Volumes input;   // Its lines are channels.
  Volumes weight;  // These two have filters for lines.
  Volumes out;
  View1D bias;  // Of all groups. May have null data.
  bool allow_tf32;
};

// Gives `dispatch` each problem of `call` that has an output, until one fails.
Status ForEachConvProblem(const ConvolutionCall& call, const Config& config,
                          const Dispatcher<ConvProblem>& dispatch);

namespace cpu {
KernelTable<ConvProblem> ConvKernels();
}  // namespace cpu

namespace gpu {
KernelTable<ConvProblem> ConvKernels();
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_CONVOLUTION_PROBLEM_H_
