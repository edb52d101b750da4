#include "ops/kernels/convolution/problem.h"

#include <algorithm>
#include <numeric>

#include "infini/ops/matmul_config.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {
namespace {

Volumes VolumesOf(const Tensor& tensor, int dims, int outer_dim, int line_dim,
                  int group_dim, int64_t group_size) {
  Volumes volumes{static_cast<char*>(tensor.data()),
                  ByteStride(tensor, group_dim) * group_size,
                  ByteStride(tensor, line_dim),
                  outer_dim < 0 ? 0 : ByteStride(tensor, outer_dim),
                  {}};
  for (int dim = -dims; dim < 0; ++dim)
    volumes.strides[kAxes + dim] = ByteStride(tensor, dim);
  return volumes;
}

// Keeps the outputs from `phase` on that are a stride apart, and the taps that
// reach them: output o takes input i by tap t if o + before = i * stride + t *
// dilation.
ConvProblem Phase(ConvProblem c, int axis, const ConvolutionCall::Extent& e,
                  int64_t phase) {
  const int64_t period = e.stride / std::gcd(e.stride, e.dilation);
  const int64_t end = std::min(e.taps, period);
  const auto distance = [&](int64_t tap) {
    return phase + e.before - tap * e.dilation;
  };
  int64_t first = 0;
  while (first < end && distance(first) % e.stride != 0) ++first;
  c.taps[axis] = first < end ? DivideUp(e.taps - first, period) : 0;
  c.outputs[axis] = DivideUp(e.outputs - phase, e.stride);
  c.starts[axis] = distance(first) / e.stride;
  c.steps[axis] = 1;
  c.dilations[axis] = -period * e.dilation / e.stride;
  c.weight.data += first * c.weight.strides[axis];
  c.weight.strides[axis] *= c.taps[axis] > 1 ? period : 0;
  c.out.data += phase * c.out.strides[axis];
  c.out.strides[axis] *= c.outputs[axis] > 1 ? e.stride : 0;
  return c;
}

Status ForEachPhase(const ConvolutionCall& call, const ConvProblem& c, int dim,
                    const Dispatcher<ConvProblem>& dispatch) {
  if (dim == call.dims()) return dispatch(c);
  const ConvolutionCall::Extent e = call.ExtentOf(dim);
  for (int64_t phase = 0; phase < std::min(e.stride, e.outputs); ++phase) {
    INFINI_OPS_RETURN_IF_ERROR(
        ForEachPhase(call, Phase(c, kAxes - call.dims() + dim, e, phase),
                     dim + 1, dispatch));
  }
  return {};
}

}  // namespace

Status ForEachConvProblem(const ConvolutionCall& call, const Config& config,
                          const Dispatcher<ConvProblem>& dispatch) {
  if (call.out.numel() == 0) return {};
  const int dims = call.dims(), channel = call.channel_dim();
  ConvProblem c{};
  c.dtype = call.out.dtype();
  c.device = call.out.device();
  c.images = channel > 0 ? call.input.size(0) : 1;
  c.groups = call.groups;
  c.channels = call.input.size(channel) / call.groups;
  c.filters = call.out_channels() / call.groups;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int dim = axis + dims - kAxes;
    const auto e = dim < 0 ? ConvolutionCall::Extent{1, 1, 1, 1, 1, 0, 0}
                           : call.ExtentOf(dim);
    c.inputs[axis] = e.inputs;
    c.taps[axis] = e.taps;
    c.outputs[axis] = e.outputs;
    c.starts[axis] = -e.before;
    c.steps[axis] = e.stride;
    c.dilations[axis] = e.dilation;
  }
  c.input =
      VolumesOf(call.input, dims, channel - 1, channel, channel, c.channels);
  c.out = VolumesOf(call.out, dims, channel - 1, channel, channel, c.filters);
  c.weight = call.transposed ? VolumesOf(call.weight, dims, 0, 1, 0, c.channels)
                             : VolumesOf(call.weight, dims, 1, 0, 0, c.filters);
  c.bias = View1D::Along(call.bias);
  const auto* options = dynamic_cast<const MatmulConfig*>(&config);
  c.allow_tf32 = options && options->allow_tf32;
  return call.transposed ? ForEachPhase(call, c, 0, dispatch) : dispatch(c);
}

}  // namespace infini::ops
